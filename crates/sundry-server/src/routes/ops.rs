//! `POST /v1/ops`: any operations, in one request.

use http::Method;
use sundry::operation::{Fields, parse_list, run_batch};
use sundry::{Error, Result, parse_operation};

use crate::call::Call;
use crate::reply::{self, Response};
use crate::route::Route;

pub(super) fn routes() -> Vec<Route> {
    vec![Route::new(Method::POST, "/v1/ops", |call| Box::pin(batch(call)))]
}

async fn batch(mut call: Call<'_>) -> Result<Response> {
    if call.head.uri.query().is_some_and(|query| !query.is_empty()) {
        return Err(Error::invalid("/v1/ops takes no query"));
    }
    let json = call.json().await?;
    let permitted = |fields: Fields| {
        let mut operation = parse_operation(fields)?;
        call.caller.permit(&mut *operation)?;
        Ok(operation)
    };
    let operations = parse_list("operation", &json)?.into_iter().map(permitted).collect();
    let outcomes = run_batch(&call.sundry, operations).await;

    let size: usize = outcomes.iter().map(|outcome| outcome.as_ref().map_or(0, Vec::len) + 8).sum();
    let mut body = Vec::with_capacity(size + 3);
    body.push(b'[');
    for outcome in outcomes {
        if body.len() > 1 {
            body.push(b',');
        }
        match outcome {
            Ok(reply) => {
                body.extend_from_slice(br#"{"ok":"#);
                body.extend_from_slice(&reply);
            }
            Err(error) => {
                reply::log(&error);
                body.extend_from_slice(br#"{"error":"#);
                serde_json::to_writer(&mut body, &error).map_err(Error::internal)?;
            }
        }
        body.push(b'}');
    }
    body.extend_from_slice(b"]\n");
    Ok(reply::typed(reply::JSON, body))
}
