use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::schema::{BatchBuilder, Template, Value};

fn table(types: &[&str]) -> Definition {
    let properties: Vec<_> = (types.iter().enumerate())
        .map(|(index, ty)| serde_json::json!({ "key": format!("c{index}"), "type": ty }))
        .collect();
    let json = serde_json::json!({ "name": "t", "template": { "properties": properties } });
    Definition::new(Template::from_json(json.to_string().as_bytes()).unwrap(), 0)
}

type Row = (Option<i64>, Option<f64>, Option<i128>, Option<String>, Option<[u8; 32]>, Option<bool>);
const TYPES: [&str; 6] = ["bigint", "double", "decimal(38,4)", "text", "int256", "boolean"];

fn rows() -> impl Strategy<Value = Vec<Row>> {
    use proptest::option::of;
    (0..64_u32, 0..3_u8).prop_flat_map(|(shift, kind)| {
        let integer = any::<i64>().prop_map(move |value| value >> shift);
        let double =
            (-1_000_000..1_000_000_i64, prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL)
                .prop_map(move |(digits, any)| {
                    [digits as f64, digits as f64 / 100.0, any][kind as usize]
                });
        let decimal = any::<i128>().prop_map(move |value| (value / 2) >> (2 * shift));
        vec(
            (
                of(integer),
                of(double),
                of(decimal),
                of("[aé]{0,3}"),
                of(any::<[u8; 32]>()),
                of(any::<bool>()),
            ),
            0..200,
        )
    })
}

fn batch(table: &Definition, rows: &[Row]) -> RecordBatch {
    let mut builder = BatchBuilder::new(&table.template.columns);
    for (integer, double, decimal, text, word, flag) in rows {
        let values = [
            integer.map(|value| Value::Integer(value.into())),
            double.map(Value::Double),
            decimal.map(Value::Integer),
            text.as_deref().map(Value::Text),
            word.as_ref().map(|word| Value::Bytes(word)),
            flag.map(Value::Boolean),
        ];
        for (position, value) in values.into_iter().enumerate() {
            builder.push(position, value.unwrap_or(Value::Null)).unwrap();
        }
        builder.end_row();
    }
    builder.finish().unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn rows_come_back_as_they_went_in(rows in rows()) {
        let table = table(&TYPES);
        let batch = batch(&table, &rows);
        let chunk = encode(&table, &batch).unwrap();
        prop_assert_eq!(chunk_length(chunk.first_chunk().unwrap()).unwrap(), chunk.len());
        prop_assert_eq!(&decode(&table, &chunk, &[0, 1, 2, 3, 4, 5]).unwrap(), &batch);
        prop_assert_eq!(decode(&table, &chunk, &[1, 3]).unwrap(), batch.project(&[1, 3]).unwrap());
    }

    #[test]
    fn altered_chunks_are_refused_or_are_valid_arrays(
        rows in rows(),
        changes in vec(any::<(prop::sample::Index, u8)>(), 40),
    ) {
        let table = table(&TYPES);
        let chunk = encode(&table, &batch(&table, &rows[..rows.len().min(9)])).unwrap();
        for (place, byte) in changes {
            let mut altered = chunk.clone();
            *place.get_mut(&mut altered) = byte;
            for array in decode(&table, &altered, &[0, 1, 2, 3, 4, 5]).iter().flat_map(RecordBatch::columns) {
                prop_assert!(array.to_data().validate_full().is_ok());
            }
            prop_assert!(decode(&table, &chunk[..place.index(chunk.len())], &[0]).is_err());
        }
    }
}

/// Written out from `docs/formats.md`. Deployed tables hold such bytes for good.
#[test]
fn the_format_does_not_change() {
    let header = "01 0000 0000001e";
    let body = "03000000 16000000 00 01 05 00 01 0a00000000000000 1400000000000000 02";
    let chunk = alloy::hex::decode(format!("{header}{body}").replace(' ', "")).unwrap();
    let table = table(&["int"]);
    let rows = decode(&table, &chunk, &[0]).unwrap();
    assert_eq!(**rows.column(0), arrow::array::Int32Array::from(vec![Some(10), None, Some(30)]));
    assert_eq!(encode(&table, &rows).unwrap(), chunk);
}

/// Likewise written out: the ids 3, 4 and 9.
#[test]
fn retractions_do_not_change() {
    let firsts = "00 01 0300000000000000 0600000000000000 02";
    let lengths = "00 01 0100000000000000 0100000000000000 01";
    let chunk = alloy::hex::decode(
        format!("03 0000 0000002a 02000000 {firsts} {lengths}").replace(' ', ""),
    )
    .unwrap();
    let mut ids = retractions::Ids::new();
    retractions::decode(&chunk, 10, &mut ids).unwrap();
    assert_eq!(Vec::from_iter(ids.clone()), [3..5, 9..10]);
    assert_eq!(retractions::encode(&ids).unwrap(), std::slice::from_ref(&chunk));
    assert!(retractions::decode(&chunk, 10, &mut ids).is_err(), "they must rise");
    assert!(
        retractions::decode(&chunk, 9, &mut retractions::Ids::new()).is_err(),
        "fact 9 must exist"
    );
}

#[test]
fn a_chunk_cannot_grow_without_bound() {
    // One entry of 8 KiB, repeated by 65,536 codes that take no space.
    let mut block = vec![0, 0, 1, 0, 0, 0];
    integers::encode(&[8192], &mut block);
    block.extend([b'x'; 8192]);
    integers::encode(&[0], &mut block);
    let (rows, length) = (65_536_u32.to_le_bytes(), (block.len() as u32).to_le_bytes());
    let chunk = [&[1, 0, 0, 0, 0, 0, 0][..], &rows, &length, &block].concat();
    let error = decode(&table(&["text"]), &chunk, &[0]).unwrap_err();
    assert!(error.message.contains("grows past 256 MiB"), "{error}");
}
