//! Where a child's stand-in asks for a login: a line with the run's token and the login's number, over loopback.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use bulkhead_policy::needs::Need;
use subtle::ConstantTimeEq;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::access::Access;
use crate::audit::{Ending, Target, Touch, Witness};
use crate::capabilities::programs::logins::{Answer, Credential, Offer, Runner};
use crate::credentials::Redactor;
use crate::wit::{Error, ErrorKind};

const MAX_LINE_BYTES: u64 = 256;

pub struct LoginDesk {
    pub offers: Vec<Offer>,
    /// If any of them is pinned.
    pub runner: Option<Arc<Mutex<Runner>>>,
    pub token: String,
    pub access: Arc<Access>,
    pub witness: Arc<Witness>,
}

impl LoginDesk {
    pub async fn open(self) -> io::Result<(SocketAddr, AbortOnDropHandle<()>)> {
        let (listener, desk) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?, Arc::new(self));
        let address = listener.local_addr()?;
        let server = tokio::spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                tokio::spawn(desk.clone().serve(connection));
            }
        });
        Ok((address, AbortOnDropHandle::new(server)))
    }

    async fn serve(self: Arc<Self>, mut connection: TcpStream) -> Option<()> {
        let line = BufReader::new((&mut connection).take(MAX_LINE_BYTES)).lines().next_line().await.ok()??;
        let (_, number) =
            line.split_once(' ').filter(|(token, _)| token.as_bytes().ct_eq(self.token.as_bytes()).into())?;
        let offer = self.offers.get(number.parse::<usize>().ok()?)?;
        let target = Target::login(&offer.slot, &offer.user);
        let answer: Answer = self.log_in(offer, target.clone()).await.map_err(|error| {
            self.witness.refusal("logins", &error, || vec![target]);
            error.message
        });
        connection.write_all(&serde_json::to_vec(&answer).ok()?).await.ok()
    }

    async fn log_in(&self, offer: &Offer, target: Target) -> Result<Credential, Error> {
        let pin = offer.pin.clone().map_err(|refusal| Error::new(ErrorKind::NotGranted, refusal))?;
        let mut runner = self.runner.as_ref().expect("a pinned login has a runner").lock().await;
        self.access.depend_on(Need::Login(offer.slot.clone(), pin.clone()));
        self.access.check()?;
        let deed = self.witness.begin(vec![Touch::new(target, false)])?;
        let answer = runner.log_in(&pin, &offer.login).await;
        self.witness.end(deed, if answer.is_ok() { Ending::Done(None) } else { Ending::Failed });
        let credential = answer.map_err(|fault| {
            Error::new(
                ErrorKind::Failed,
                format!("the login of {} with {} failed: {fault}", offer.user, pin.program.display()),
            )
        })?;
        self.access.hide(Redactor::new(credential.secret_lines()).into());
        self.access.check().map(|()| credential)
    }
}
