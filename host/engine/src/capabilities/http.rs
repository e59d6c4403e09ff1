//! Requests to the one origin that the admin bound to a slot, on the routes that the manifest declares.

mod journey;

use std::io::Write;

use sha2::{Digest, Sha256};

use super::files::Files;
use crate::endpoint::{Body, Piece, Reply, ReplyLimit, refused_target};
use crate::wit::http::{CredentialKind, File, Host, Part, Request, Response, Saved};
use crate::wit::{Error, ErrorKind};
pub(super) use journey::allowed_routes;
use journey::{Cargo, Stop, travel};

const MAX_PARTS: usize = 256;
/// An HTTP library sets these for the connection that it thinks it has.
const LIBRARY_HEADERS: [&str; 5] = ["accept-encoding", "connection", "content-length", "host", "transfer-encoding"];

/// A transfer reaches its file as the plugin itself would.
pub struct Http<'a>(pub Files<'a>);

impl Host for Http<'_> {
    fn credentials(&mut self, slot: String) -> Result<Vec<CredentialKind>, Error> {
        let plugin = self.0.call.granted()?;
        let credentials = &plugin.grants.endpoints.binding(&slot, &plugin.advisor)?.credentials;
        let has_header =
            !credentials.headers.is_empty() || !credentials.query.is_empty() || credentials.basic.is_some();
        let kinds = [
            (CredentialKind::Bearer, credentials.bearer.is_some() || credentials.login.is_some()),
            (CredentialKind::Header, has_header),
            (CredentialKind::Cookie, !credentials.cookies.is_empty()),
            (CredentialKind::ClientCertificate, credentials.client_certificate.is_some()),
        ];
        Ok(kinds.into_iter().filter_map(|(kind, is_there)| is_there.then_some(kind)).collect())
    }

    async fn send(&mut self, slot: String, request: Request) -> wasmtime::Result<Result<Response, Error>> {
        Stop::split(self.exchange(slot, request, Cargo::Plain).await)
    }

    async fn upload(
        &mut self,
        slot: String,
        request: Request,
        body: Vec<Part>,
    ) -> wasmtime::Result<Result<Response, Error>> {
        match self.body(&request, body) {
            Ok(body) => Stop::split(self.exchange(slot, request, Cargo::Upload(body)).await),
            Err(error) => Ok(Err(error)),
        }
    }

    async fn download(
        &mut self,
        slot: String,
        request: Request,
        to: File,
    ) -> wasmtime::Result<Result<(Response, Option<Saved>), Error>> {
        Stop::split(self.save_reply(slot, request, to).await)
    }

    async fn send_to(&mut self, origin: String, mut request: Request) -> wasmtime::Result<Result<Response, Error>> {
        let Request { method, target, headers, .. } = &mut request;
        headers.retain(|(name, _)| !LIBRARY_HEADERS.iter().any(|own| own.eq_ignore_ascii_case(name)));
        let addressed = self
            .0
            .call
            .may_use_network()
            .and_then(|()| self.0.call.granted())
            .and_then(|plugin| Ok(plugin.grants.endpoints.addressed(method, &origin, target, &plugin.advisor)?));
        match addressed {
            Ok((slot, target)) => Ok(self.send(slot, Request { target, ..request }).await?.map(reframed)),
            Err(error) => {
                self.0.call.witness().refusal("http", &error, || vec![refused_target("", None, method, target)]);
                Ok(Err(error))
            }
        }
    }
}

impl Http<'_> {
    async fn exchange(&mut self, slot: String, request: Request, cargo: Cargo) -> Result<Response, Stop> {
        let reply = travel(self.0.call, slot, request, cargo).await?;
        Ok(self.whole(reply).await?)
    }

    async fn whole(&mut self, reply: Reply) -> Result<Response, Error> {
        let call = &*self.0.call;
        reply.whole(ReplyLimit::of(&call.plugin), call.witness(), |bytes| call.reserve_memory(bytes)).await
    }

    fn body(&self, request: &Request, parts: Vec<Part>) -> Result<Body, Error> {
        if request.body.is_some() || parts.len() > MAX_PARTS {
            let message = format!("an upload has at most {MAX_PARTS} parts, and its request has no body of its own");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let pieces = parts.into_iter().map(|part| match part {
            Part::Bytes(bytes) => Ok(Piece::Bytes(bytes.into())),
            Part::File(File { slot, path }) => self.0.open_to_send(&slot, &path),
        });
        pieces.collect::<Result<_, _>>().map(Body)
    }

    /// The body is gathered in the home, so that nothing appears in the user's folder before it is whole and clean.
    async fn save_reply(
        &mut self,
        slot: String,
        request: Request,
        to: File,
    ) -> Result<(Response, Option<Saved>), Stop> {
        let (path, limit) = self.0.admit_download(&to.slot, &to.path)?;
        let unsaved = |error| super::files::explain(&to.path, error);
        let mut gathered = self.0.call.registry.home.scratch_file().map_err(unsaved)?;
        let mut reply = travel(self.0.call, slot, request, Cargo::Download(limit)).await?;
        if !reply.is_success() {
            return Ok((self.whole(reply).await?, None));
        }
        let (mut hash, mut size) = (Sha256::new(), 0);
        while let Some(part) = reply.unaltered_part(self.0.call.witness()).await? {
            gathered.write_all(&part).map_err(unsaved)?;
            hash.update(&part);
            size += part.len() as u64;
        }
        let saved = Saved { path, size, sha256: hex::encode(hash.finalize()) };
        self.0.put_download(&to.slot, &to.path, &gathered, &saved)?;
        Ok((reply.into_response(Vec::new(), self.0.call.witness()), Some(saved)))
    }
}

/// A library holds a body to its headers, and redaction may have changed its length.
fn reframed(mut response: Response) -> Response {
    response.headers.retain(|(name, _)| name != "transfer-encoding");
    let stated = response.headers.iter_mut().find(|(name, _)| name == "content-length");
    if let Some((_, length)) = stated.filter(|_| !response.body.is_empty()) {
        *length = response.body.len().to_string();
    }
    response
}
