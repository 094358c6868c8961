//! A table of made-up car sales, so that a first run has something to ask about.

use std::fmt::Write;

use crate::error::Result;
use crate::ingest::{Format, Input};
use crate::schema::Template;
use crate::warehouse::Warehouse;

const FACTS: u32 = 20_000;
/// Brand, model, category, cylinders and list price. All are invented.
const MODELS: [(&str, &str, &str, u32, u32); 8] = [
    ("Alder", "Finch", "hatchback", 3, 16_500),
    ("Alder", "Heron", "estate", 4, 27_900),
    ("Basalt", "Ridge", "suv", 6, 44_000),
    ("Basalt", "Quarry", "pickup", 8, 52_500),
    ("Cirrus", "Breeze", "hatchback", 4, 21_000),
    ("Cirrus", "Gale", "coupe", 6, 61_000),
    ("Dune", "Trail", "suv", 4, 33_400),
    ("Dune", "Coast", "estate", 4, 29_200),
];

pub async fn add(warehouse: &Warehouse) -> Result<()> {
    let cars = include_str!("../../templates/cars.json");
    let renamed = cars.replace("\"cars\"", "\"demo_cars\"").replace("FROM cars", "FROM demo_cars");
    let (table, _) = warehouse.deploy(&Template::from_json(renamed.as_bytes())?).await?;
    if table.facts > 0 {
        return Ok(());
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut csv =
        String::from("id,brand,model,category,year,cylinders,horsepower,navigation,price\n");
    for id in 1..=FACTS {
        let (brand, model, category, cylinders, list_price) = MODELS[random.usize(..MODELS.len())];
        let (age, horsepower) = (random.u32(..12), cylinders * random.u32(32..48));
        let price = list_price * (100 - 6 * age) / 100 + random.u32(..2000);
        let (year, navigation) = (2026 - age, random.u32(..12) >= age);
        _ = writeln!(
            csv,
            "{id},{brand},{model},{category},{year},{cylinders},{horsepower},{navigation},{price}"
        );
    }
    warehouse.append(&table.name, &Input::bytes(Format::Csv, csv), None).await.map(drop)
}
