//! Three years of orders at an outdoor shop that does not exist. Only the places are real.
//!
//! There are things to find: growth, a peak before Christmas, busy weekends, seasons that are the
//! other way round in the south, a move from shops to the app, and clothes that get sent back.

use std::f64::consts::TAU;
use std::fmt::Write;

use chrono::{Datelike, Months, NaiveDate};
use fastrand::Rng;

pub const QUARTERS: usize = 12;
const FIRST_DAY: NaiveDate = NaiveDate::from_ymd_opt(2024, 1, 1).unwrap();
const FIRST_DAILY_ORDERS: f64 = 120.0;
const YEARLY_GROWTH: f64 = 1.2;
const YEARLY_PRICE_RISE: f64 = 1.04;

/// Its place as CSV, its share of the orders, and how strong its seasons are: negative in the south.
type City = (&'static str, f64, f64);

const CITIES: [City; 30] = [
    ("Europe,Germany,Berlin", 9.0, 1.0),
    ("Europe,Germany,Munich", 11.0, 1.0),
    ("Europe,Germany,Hamburg", 4.0, 0.9),
    ("Europe,France,Paris", 8.0, 0.9),
    ("Europe,France,Lyon", 4.0, 1.0),
    ("Europe,United Kingdom,London", 10.0, 0.7),
    ("Europe,United Kingdom,Edinburgh", 3.0, 0.8),
    ("Europe,Switzerland,Zürich", 5.0, 1.0),
    ("Europe,Norway,Oslo", 3.0, 1.0),
    ("Europe,Greece,Athens", 2.0, 0.6),
    ("Europe,Greece,Thessaloniki", 1.0, 0.7),
    ("North America,United States,New York", 12.0, 0.9),
    ("North America,United States,Denver", 14.0, 1.0),
    ("North America,United States,Seattle", 8.0, 0.8),
    ("North America,United States,San Francisco", 6.0, 0.4),
    ("North America,Canada,Vancouver", 6.0, 0.9),
    ("North America,Canada,Toronto", 4.0, 1.0),
    ("North America,Mexico,Mexico City", 2.0, 0.2),
    ("Asia,Japan,Tokyo", 8.0, 0.8),
    ("Asia,Japan,Sapporo", 3.0, 1.0),
    ("Asia,South Korea,Seoul", 5.0, 0.9),
    ("Asia,India,Bengaluru", 2.0, 0.1),
    ("Oceania,Australia,Sydney", 5.0, -0.7),
    ("Oceania,Australia,Melbourne", 4.0, -0.9),
    ("Oceania,New Zealand,Auckland", 2.0, -0.8),
    ("Oceania,New Zealand,Christchurch", 1.5, -1.0),
    ("South America,Chile,Santiago", 2.0, -1.0),
    ("South America,Brazil,São Paulo", 2.5, -0.3),
    ("Africa,South Africa,Cape Town", 1.5, -0.7),
    ("Africa,Kenya,Nairobi", 0.5, 0.0),
];

/// Its category and name as CSV, its share of the orders, its leaning to summer (1) or winter (-1),
/// its first price, and how often it is returned.
type Product = (&'static str, f64, f64, f64, f64);

const PRODUCTS: [Product; 20] = [
    ("Clothing,Wool socks", 16.0, -0.4, 18.0, 0.03),
    ("Clothing,Fleece", 10.0, -0.5, 69.0, 0.14),
    ("Clothing,Rain jacket", 9.0, 0.1, 149.0, 0.17),
    ("Clothing,Down parka", 4.0, -0.9, 289.0, 0.21),
    ("Footwear,Trail shoes", 9.0, 0.4, 125.0, 0.19),
    ("Footwear,Hiking boots", 6.0, 0.3, 185.0, 0.22),
    ("Footwear,Sandals", 4.0, 1.0, 55.0, 0.12),
    ("Camping,Headlamp", 7.0, 0.0, 39.0, 0.02),
    ("Camping,Sleeping bag", 4.0, 0.7, 159.0, 0.05),
    ("Camping,Tent", 3.0, 0.9, 349.0, 0.06),
    ("Camping,Stove", 3.0, 0.7, 74.0, 0.03),
    ("Packs,Water bottle", 12.0, 0.5, 24.0, 0.01),
    ("Packs,Daypack", 6.0, 0.3, 79.0, 0.05),
    ("Packs,Trekking pack", 2.0, 0.6, 219.0, 0.08),
    ("Snow,Goggles", 3.0, -1.0, 95.0, 0.06),
    ("Snow,Skis", 1.5, -1.0, 599.0, 0.04),
    ("Snow,Snowboard", 1.0, -1.0, 479.0, 0.04),
    ("Climbing,Harness", 1.5, 0.2, 65.0, 0.07),
    ("Climbing,Rope", 1.0, 0.4, 189.0, 0.01),
    ("Water,Kayak", 0.4, 1.0, 899.0, 0.03),
];

/// One quarter's orders, which are the same every time.
pub fn csv(quarter: usize) -> String {
    let mut random = Rng::with_seed(quarter as u64);
    let mut csv = String::from(
        "ordered,region,country,city,category,product,channel,quantity,revenue,returned\n",
    );
    let [start, end] = [quarter, quarter + 1].map(|at| FIRST_DAY + Months::new(3 * at as u32));
    for day in start.iter_days().take_while(|day| *day < end) {
        write_day(day, &mut random, &mut csv);
    }
    csv
}

fn write_day(day: NaiveDate, random: &mut Rng, csv: &mut String) {
    let years = (day - FIRST_DAY).num_days() as f64 / 365.25;
    let northern_summer = (TAU * (years - 0.54)).cos();
    let is_sale = day.month() == 11 && day.day() >= 24;
    let rush = if is_sale {
        2.4
    } else if day.month() == 12 && day.day() < 24 {
        1.6
    } else {
        1.0
    };
    let weekend = if day.weekday().number_from_monday() > 5 { 1.35 } else { 1.0 };
    let noise = 0.9 + 0.2 * random.f64();
    let orders = FIRST_DAILY_ORDERS * YEARLY_GROWTH.powf(years) * rush * weekend * noise;
    let price_level = YEARLY_PRICE_RISE.powf(years.floor()) * if is_sale { 0.75 } else { 1.0 };
    let channels = [("Shop", 5.5 - years), ("Web", 3.5), ("App", 1.0 + years)];
    let date = day.to_string();
    for _ in 0..(orders * (1.0 + 0.15 * northern_summer)) as u32 {
        let (place, _, seasons) = pick(&CITIES, random, |&(_, share, _)| share);
        let in_season = |&(_, share, leaning, ..): &Product| {
            share * (1.0 + leaning * seasons * northern_summer)
        };
        let (product, _, _, price, returns) = pick(&PRODUCTS, random, in_season);
        let (channel, _) = pick(&channels, random, |&(_, share)| share);
        let quantity = 1 + (random.f64().powi(3) * (120.0 / price).clamp(1.1, 6.0)) as u32;
        let cents = quantity * ((price * price_level).round() as u32 * 100 - 5);
        let returned = random.f64() < returns * if channel == "Shop" { 0.4 } else { 1.4 };
        let (units, cents) = (cents / 100, cents % 100);
        _ = writeln!(
            csv,
            "{date},{place},{product},{channel},{quantity},{units}.{cents:02},{returned}"
        );
    }
}

fn pick<T: Copy>(choices: &[T], random: &mut Rng, weight: impl Fn(&T) -> f64) -> T {
    let mut left = random.f64() * choices.iter().map(&weight).sum::<f64>();
    let is_reached = |choice: &&T| {
        left -= weight(choice);
        left < 0.0
    };
    *choices.iter().find(is_reached).unwrap_or(&choices[0])
}
