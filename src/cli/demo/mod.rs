//! Adds a table of made-up sales, so that a first run has something to explore.

mod sales;

use crate::error::Result;
use crate::ingest::{Format, Input};
use crate::schema::Template;
use crate::warehouse::Warehouse;

/// The first is the widest, and the others roll up from it.
const CACHED_VIEWS: [&str; 4] =
    ["by month, city and category", "monthly revenue", "revenue by country", "orders by channel"];

/// Each quarter is a commit. A start that was cut short goes on from the first that is missing.
pub async fn add(warehouse: &Warehouse) -> Result<()> {
    let template = Template::from_json(include_bytes!("template.json"))?;
    let (table, _) = warehouse.deploy(&template).await?;
    let loaded = warehouse.commits(&table.name, None, 0).await?.total - 1;
    for quarter in loaded..sales::QUARTERS {
        // The key keeps two servers that start together from both adding it.
        let (facts, key) =
            (Input::bytes(Format::Csv, sales::csv(quarter)), format!("demo {quarter}"));
        warehouse.append(&table.name, &facts, Some(&key)).await?;
    }
    for view in CACHED_VIEWS {
        // The table is the user's to change, and they may have dropped the view.
        _ = warehouse.view(&table.name, view).await;
    }
    Ok(())
}
