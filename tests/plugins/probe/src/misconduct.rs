//! What a faulty plugin does.

use std::hint::black_box;

use bulkhead_sdk::{Error, Reply, Tool, call};
use schemars::JsonSchema;
use serde::Deserialize;

pub fn tools() -> [Tool; 1] {
    [Tool::new("misbehave", misbehave)]
}

/// Goes wrong in the chosen way.
#[derive(Deserialize, JsonSchema)]
struct Misbehave {
    how: How,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum How {
    Panic,
    Spin,
    Allocate,
    Recurse,
    HugeResult,
    BrokenJson,
    FloodLog,
    FloodProgress,
    FloodRemembered,
    #[cfg_attr(not(target_arch = "wasm32"), allow(dead_code))]
    Wasi(Wasi),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Wasi {
    Print,
    Sleep,
    FloodHandles,
    LookAround,
}

fn misbehave(Misbehave { how }: Misbehave) -> Result<Reply, Error> {
    call::progress(1.0, None, None);
    match how {
        How::Panic => panic!("the probe gave up"),
        How::Spin => loop {
            black_box(());
        },
        How::Allocate => loop {
            black_box(Vec::<u8>::with_capacity(1 << 20)).leak();
        },
        How::Recurse => Ok(Reply::json(&recurse(0))),
        How::HugeResult => Ok(Reply::text("x".repeat(9 << 20))),
        How::BrokenJson => Ok(Reply::json_text("{".into())),
        How::FloodLog => {
            (0..100_000).for_each(|_| call::log(call::Level::Info, "flood \x1b[2J"));
            Ok(Reply::json(&"flooded"))
        }
        How::FloodProgress => {
            (0..20_000).for_each(|step| call::progress(step.into(), None, Some(&"x".repeat(2000))));
            Ok(Reply::json(&"flooded"))
        }
        How::FloodRemembered => Ok(Reply::json(&(0..2000).try_for_each(|key| call::remember(&key.to_string(), &0))?)),
        #[cfg(target_arch = "wasm32")]
        How::Wasi(how) => Ok(through_wasi(how)),
        #[cfg(not(target_arch = "wasm32"))]
        How::Wasi(_) => Err(Error::failed("WASI exists only in a component")),
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}

#[cfg(target_arch = "wasm32")]
fn through_wasi(how: Wasi) -> Reply {
    use wasip2::clocks::monotonic_clock::subscribe_duration;
    use wasip2::sockets::{
        network::IpAddressFamily, tcp_create_socket::create_tcp_socket, udp_create_socket::create_udp_socket,
    };

    match how {
        Wasi::Print => {
            let frame = b"{\"jsonrpc\":\"2.0\",\"method\":\"forged\"}\n";
            Reply::json(&wasip2::cli::stdout::get_stdout().blocking_write_and_flush(frame).is_ok())
        }
        Wasi::Sleep => Reply::json(&subscribe_duration(3_600_000_000_000).block()),
        Wasi::FloodHandles => loop {
            std::mem::forget(subscribe_duration(0));
        },
        Wasi::LookAround => Reply::json(&serde_json::json!({
            "variables": wasip2::cli::environment::get_environment().len(),
            "folders": wasip2::filesystem::preopens::get_directories().len(),
            "tcp": create_tcp_socket(IpAddressFamily::Ipv4).is_ok(),
            "udp": create_udp_socket(IpAddressFamily::Ipv4).is_ok(),
        })),
    }
}
