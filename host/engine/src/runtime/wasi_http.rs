//! Outgoing `wasi:http` requests. Each is gathered whole, and becomes a call of `http.send-to` when the plugin asks for
//! its response. Nothing here decides what may be sent.

mod buffers;

use http_body_util::{BodyExt, Full};
use tokio_util::bytes::Bytes;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::p2::bindings::http::types::HostFutureIncomingResponse as _;
use wasmtime_wasi_http::p2::types::HostFutureIncomingResponse as FutureResponse;
use wasmtime_wasi_http::{Error as Code, RequestOptions, WasiBody, WasiHttpHooks, WasiHttpView};

use crate::capabilities::Capabilities;
use crate::wit::http::{Host, Request, Response};
use crate::wit::{Error, ErrorKind};
use buffers::Buffer;
pub use buffers::Buffers;

const TYPES: &str = "wasi:http/types@0.2.12";
const MAX_REMARKS: usize = 8;

type Sending<T> = Box<dyn Future<Output = Result<T, Code>> + Send>;

/// A request that waits to be sent, as an extension of an empty response.
#[derive(Clone)]
struct Gathered {
    head: http::request::Parts,
    body: Result<Bytes, Error>,
    options: RequestOptions,
    buffers: Buffers,
}

pub fn link<T: WasiHttpView + AsMut<Capabilities> + 'static>(linker: &mut Linker<T>) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    let mut types = linker.allow_shadowing(true).instance(TYPES)?;
    // Only a function that the plugin calls has the call at hand, and can end it for want of an approval.
    types.func_wrap_async("[method]future-incoming-response.get", |mut store, (future,)| {
        Box::new(async move {
            send_if_gathered(store.data_mut(), &future).await?;
            Ok((store.data_mut().http().get(future)?,))
        })
    })
}

async fn send_if_gathered(
    state: &mut (impl WasiHttpView + AsMut<Capabilities>),
    future: &Resource<FutureResponse>,
) -> wasmtime::Result<()> {
    let entry = state.http().table.get_mut(future)?;
    let FutureResponse::Ready(Ok((empty, _))) = entry else { return Ok(()) };
    let Some(gathered) = empty.extensions_mut().remove::<Gathered>() else { return Ok(()) };
    let capabilities = state.as_mut();
    let outcome = gathered.send(capabilities).await?.map_err(|error| {
        // The standard's codes have no room for the cause and the fix.
        let remarks = &mut capabilities.call.remarks;
        remarks.extend((remarks.len() < MAX_REMARKS).then(|| error.message.clone()));
        code_of(error)
    });
    if let FutureResponse::Ready(ready) = state.http().table.get_mut(future)? {
        let worker = std::mem::replace(ready, Err(Code::InternalError(None)))?.1;
        *ready = outcome.map(|response| (response, worker));
    }
    Ok(())
}

impl WasiHttpHooks for Buffers {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Sending<()>,
    ) -> Sending<(http::Response<WasiBody>, Sending<()>)> {
        let (buffers, (head, mut frames)) = (self.clone(), request.into_parts());
        Box::new(async move {
            let mut body = Ok(buffers.empty());
            // Past the limit it is still read, so that the plugin gets as far as the refusal.
            while let Some(frame) = frames.frame().await {
                if let (Ok(buffer), Ok(data)) = (&mut body, frame?.into_data())
                    && let Err(error) = buffer.extend(&data).await
                {
                    body = Err(error);
                }
            }
            let (body, options) = (body.map(Bytes::from_owner), options.unwrap_or_default());
            let mut empty = http::Response::new(WasiBody::default());
            empty.extensions_mut().insert(Gathered { head, body, options, buffers });
            Ok((empty, Box::new(async { Ok(()) }) as Sending<()>))
        })
    }
}

impl Gathered {
    async fn send(self, capabilities: &mut Capabilities) -> wasmtime::Result<Result<http::Response<WasiBody>, Error>> {
        let Self { head, body, options, buffers } = self;
        let body = match body {
            Ok(body) => Some(body.to_vec()).filter(|body| !body.is_empty() || !head.method.is_safe()),
            Err(error) => return Ok(Err(error)),
        };
        let text = |value: &http::HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let request = Request {
            method: head.method.to_string(),
            target: head.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
            headers: head.headers.iter().map(|(name, value)| (name.to_string(), text(value))).collect(),
            body,
            timeout_milliseconds: options.first_byte_timeout.map(|timeout| timeout.as_millis() as u64),
        };
        let authority = head.uri.authority().map(ToString::to_string).unwrap_or_default();
        let origin = format!("{}://{authority}", head.uri.scheme_str().unwrap_or_default());
        let response = capabilities.http().send_to(origin, request).await?;
        capabilities.call.release_handed_over();
        Ok(match response {
            Ok(response) => incoming(response, buffers.empty()).await,
            Err(error) => Err(error),
        })
    }
}

async fn incoming(response: Response, mut buffer: Buffer) -> Result<http::Response<WasiBody>, Error> {
    buffer.extend(&response.body).await?;
    let body = Full::new(Bytes::from_owner(buffer)).map_err(Code::from).boxed_unsync();
    let head = http::Response::builder().status(response.status);
    let head = response.headers.into_iter().fold(head, |head, (name, value)| head.header(name, value));
    head.body(body).map_err(|error| Error::new(ErrorKind::Failed, format!("the reply cannot be passed on: {error}")))
}

fn code_of(error: Error) -> Code {
    match error.kind {
        ErrorKind::NotGranted => Code::ConfigurationError,
        ErrorKind::Forbidden => Code::HttpRequestDenied,
        ErrorKind::InvalidArgument => Code::HttpRequestUriInvalid,
        ErrorKind::LimitExceeded => Code::HttpResponseBodySize(None),
        ErrorKind::Timeout => Code::HttpResponseTimeout,
        ErrorKind::Unreachable => Code::DestinationUnavailable,
        ErrorKind::NotFound | ErrorKind::Conflict | ErrorKind::Failed => Code::InternalError(Some(error.message)),
    }
}
