//! The routes of tables.

use http::Method;
use sundry::operation::Blob;
use sundry::table::{
    DropTable, GetRow, ListTables, LoadTable, LookupRows, RefreshTable, ShowTable,
    check_upload_size,
};
use sundry::{Error, Result};

use crate::call::Call;
use crate::reply::{self, Response};
use crate::route::Route;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::to::<ListTables>(Method::GET, "/v1/tables"),
        Route::to::<ShowTable>(Method::GET, "/v1/tables/{table}"),
        Route::to::<LoadTable>(Method::PUT, "/v1/tables/{table}")
            .handled_by(|call| Box::pin(load(call))),
        Route::to::<DropTable>(Method::DELETE, "/v1/tables/{table}"),
        Route::to::<GetRow>(Method::GET, "/v1/tables/{table}/rows/{key}")
            .handled_by(|call| Box::pin(get(call))),
        Route::to::<LookupRows>(Method::POST, "/v1/tables/{table}/lookup"),
        Route::to::<RefreshTable>(Method::POST, "/v1/tables/{table}/refresh"),
    ]
}

/// `table.load`, with the file streamed from the body.
async fn load(mut call: Call<'_>) -> Result<Response> {
    let mut fields = call.fields()?;
    let table = fields.take_text("table").unwrap_or_default().into_owned();
    let mut load = LoadTable { table, csv: Blob::default(), options: fields.parse()? };
    call.caller.permit(&mut load)?;
    if call.header(http::header::CONTENT_TYPE)?.is_some_and(|kind| kind.starts_with("multipart/")) {
        return Err(Error::invalid(
            "send the file itself as the body, as `curl --data-binary @FILE` does, not a form",
        ));
    }
    check_upload_size(call.body.announced_bytes())?;
    reply::json(&call.sundry.table(load.table).load_stream(call.body.stream(), load.options).await?)
}

async fn get(mut call: Call<'_>) -> Result<Response> {
    let get: GetRow = call.parse().await?;
    reply::json(&call.run(get).await?.ok_or_else(|| Error::not_found("there is no such row"))?)
}
