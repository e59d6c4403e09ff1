//! A client as any toolchain has one, which knows nothing of Bulkhead.

use bulkhead_sdk::Error;
use bulkhead_sdk::http::{Request, Response};

#[cfg(not(target_arch = "wasm32"))]
pub fn send(_: &(String, String), _: &Request, _: u32) -> Result<Response, Error> {
    Err(Error::failed("only a component has wasi:http"))
}

#[cfg(target_arch = "wasm32")]
pub fn send((scheme, authority): &(String, String), request: &Request, repeats: u32) -> Result<Response, Error> {
    use bulkhead_sdk::ErrorKind;
    use wasip2::http::outgoing_handler::handle;
    use wasip2::http::types::{
        ErrorCode, Fields, HeaderError, Method, OutgoingBody, OutgoingRequest, RequestOptions, Scheme,
    };

    let refused = |code: ErrorCode| {
        let kind = match code {
            ErrorCode::ConfigurationError => ErrorKind::NotGranted,
            ErrorCode::HttpRequestDenied => ErrorKind::Forbidden,
            ErrorCode::HttpRequestUriInvalid => ErrorKind::InvalidArgument,
            ErrorCode::HttpResponseBodySize(_) => ErrorKind::LimitExceeded,
            ErrorCode::HttpResponseTimeout => ErrorKind::Timeout,
            ErrorCode::DestinationUnavailable => ErrorKind::Unreachable,
            _ => ErrorKind::Failed,
        };
        Error::new(kind, format!("{code:?}"))
    };
    let headers: Vec<_> = request.headers.iter().map(|(name, value)| (name.clone(), value.clone().into())).collect();
    let outgoing = OutgoingRequest::new(Fields::from_list(&headers).map_err(|fault| match fault {
        HeaderError::Forbidden => Error::new(ErrorKind::Forbidden, "only Bulkhead sets this header"),
        _ => Error::invalid_argument("a header is not valid"),
    })?);
    outgoing
        .set_method(&Method::Other(request.method.clone()))
        .and(outgoing.set_scheme(Some(&Scheme::Other(scheme.clone()))))
        .and(outgoing.set_authority(Some(authority)))
        .and(outgoing.set_path_with_query(Some(&request.target)))
        .map_err(|()| Error::new(ErrorKind::Forbidden, "the URL is not valid"))?;
    let (options, body) = (RequestOptions::new(), outgoing.body().unwrap());
    options.set_first_byte_timeout(request.timeout_milliseconds.map(|timeout| timeout * 1_000_000)).unwrap();
    let future = handle(outgoing, Some(options)).map_err(refused)?;
    let stream = body.write().unwrap();
    for _ in 0..repeats {
        request
            .body
            .iter()
            .flat_map(|body| body.chunks(4096))
            .for_each(|part| stream.blocking_write_and_flush(part).unwrap());
    }
    drop(stream);
    OutgoingBody::finish(body, None).map_err(refused)?;
    future.subscribe().block();

    let response = future.get().unwrap().unwrap().map_err(refused)?;
    let headers = response.headers().entries().into_iter();
    let headers = headers.map(|(name, value)| (name, String::from_utf8_lossy(&value).into())).collect();
    let body = response.consume().unwrap();
    let stream = body.stream().unwrap();
    let body = std::iter::from_fn(|| stream.blocking_read(4096).ok()).flatten().collect();
    Ok(Response { status: response.status(), headers, body })
}
