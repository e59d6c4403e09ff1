//! Muppy's tools through the real binary. The backend `helm` is tested on a real API server,
//! and the backend `muppy` on a stand-in.

/// Makes a test for Helm 3 and one for Helm 4 out of each function, which is given a fresh `Site`.
macro_rules! with_each_helm {
    ($($test:ident),* $(,)?) => {
        with_each_helm!(helm3, "slow group helm3: needs Kubernetes and Helm 3": $($test),*);
        with_each_helm!(helm4, "slow group cluster: needs Kubernetes and Helm": $($test),*);
    };
    ($helm:ident, $group:literal: $($test:ident),*) => {
        mod $helm {
            $(
                #[test]
                #[ignore = $group]
                fn $test() {
                    super::$test(crate::muppy::site::Site::new(stringify!($helm)));
                }
            )*
        }
    };
}

mod helm_backups;
mod helm_charts;
mod helm_checkout;
mod helm_checks;
mod helm_conflicts;
mod helm_errors;
mod helm_installs;
mod helm_interruptions;
mod helm_lifecycle;
mod helm_logins;
mod helm_page;
mod helm_pods;
mod helm_rollbacks;
mod helm_secrets;
mod helm_stock;
mod helm_values;
mod parts;
mod server;
mod server_errors;
pub mod shop;
pub mod site;
mod stand_in;
