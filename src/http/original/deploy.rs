//! From a template file to a contract file, and from that to a new table.

use axum::Json;
use axum::extract::{Path, State};
use serde_json::{Value, json};

use super::folders::{self, CONTRACTS, TEMPLATES};
use crate::contract::{self, solidity};
use crate::error::{Error, ErrorKind, Result, quoted};
use crate::files::{self, Care};
use crate::runtime::blocking;
use crate::schema::{Template, fold_case};
use crate::warehouse::Warehouse;

pub async fn new_contract(Path(file): Path<String>) -> Result<Json<Value>> {
    let (template, json) = folders::template(&file)?;
    // The second would overwrite the ledger's own source in a checkout.
    if template.name.contains(['/', '\\']) || template.name.eq_ignore_ascii_case("FactLedger") {
        return Err(Error::invalid(format!(
            "no contract file can be named {}",
            quoted(&template.name)
        )));
    }
    let filename = format!("{}.sol", template.name);
    blocking(|| {
        files::replace(&CONTRACTS.place(&filename)?, solidity(&template)?.as_bytes(), Care::None)
    })?;
    let document: Value = crate::json::from_bytes(&json)?;
    Ok(Json(json!({ "message": "OK", "filename": filename, "template": document["template"] })))
}

pub async fn deploy_contract(
    State(warehouse): State<Warehouse>,
    Path(file): Path<String>,
) -> Result<Json<Value>> {
    let (table, replaced) = warehouse.redeploy(&blocking(|| template_behind(&file))?).await?;
    let options = json!({ "address": table.address, "jsonInterface": contract::abi() });
    Ok(Json(json!({ "status": "OK", "options": options, "replaced": replaced })))
}

/// Every table has the same bytecode, so a contract file only says which template to deploy.
fn template_behind(file: &str) -> Result<Template> {
    let (source, name) = (std::fs::read(CONTRACTS.find(file)?)?, fold_case(CONTRACTS.stem(file)));
    let mut candidates = Vec::new();
    for file in TEMPLATES.names() {
        let is_namesake = fold_case(TEMPLATES.stem(&file)) == name;
        match folders::template(&file) {
            Ok((template, _)) if is_namesake || fold_case(&template.name) == name => {
                let is_its_source = solidity(&template)?.as_bytes() == source;
                candidates.push(((is_its_source, is_namesake), file, template));
            }
            Err(error) if is_namesake => return Err(error),
            _ => {}
        }
    }
    candidates.sort_by_key(|(likeness, ..)| std::cmp::Reverse(*likeness));
    match &candidates[..] {
        [] => Err(Error::new(
            ErrorKind::NotFound,
            format!("no template in templates/ is named {}", quoted(CONTRACTS.stem(file))),
        )),
        [(best, one, first), (next, other, second), ..]
            if best == next && first.columns != second.columns =>
        {
            Err(Error::invalid(format!(
                "both {one} and {other} have that name; call /new_contract with one first"
            )))
        }
        [(.., template), ..] => Ok(template.clone()),
    }
}
