//! Files of many pieces, which must read as if they were one.

use std::fmt::Write;

use serde_json::json;

use super::*;
use crate::ingest::grid::PIECE_BYTES;

/// Texts that are hard to find the end of.
fn awkward_texts(random: &mut fastrand::Rng) -> Vec<String> {
    const PARTS: [&str; 12] =
        ["\n", "\r\n", "\r", "\"", ",", " ", "é", "\u{feff}", "\\", "]", "},{", "plain"];
    let text = |_| (0..random.usize(1..30)).map(|_| PARTS[random.usize(..PARTS.len())]).collect();
    (0..PIECE_BYTES / 8).map(text).collect()
}

fn in_large_batches(columns: &str, text: String) -> Result<Vec<String>> {
    rows_in_batches(&template(columns), &Input::bytes(Format::Any, text), 5000)
}

#[test]
fn no_row_is_cut_in_two() {
    let texts = awkward_texts(&mut fastrand::Rng::with_seed(5));
    let expected: Vec<_> =
        texts.iter().enumerate().map(|(id, text)| format!("{id}|{text}|5\"")).collect();
    let objects =
        texts.iter().enumerate().map(|(id, text)| json!({ "id": id, "name": text, "size": "5\"" }));
    let separated = |separator: &str, end: &str| {
        let row = |(id, text): (usize, &String)| {
            format!("{id}{separator}\"{}\"{separator}5\"{end}", text.replace('"', "\"\""))
        };
        format!(
            "id{separator}name{separator}size{end}{}",
            String::from_iter(texts.iter().enumerate().map(row))
        )
    };
    for file in [
        separated(",", "\n"),
        separated(";", "\r\n"),
        separated(", ", "\r"),
        format!("{:#}", serde_json::Value::from_iter(objects.clone())),
        objects.map(|object| format!("{object}\r\n")).collect(),
    ] {
        assert!(file.len() > 4 * PIECE_BYTES);
        assert!(in_large_batches("id:int name:text size:text", file).unwrap() == expected);
    }
}

#[test]
fn every_bad_row_is_found_with_its_line() {
    let (mut random, mut expected) = (fastrand::Rng::with_seed(6), Vec::new());
    let (mut text, mut line, rows) = (String::from("Title\r\n\r\nid,name\r\n"), 3, 100_000);
    for row in 1..=rows {
        let (record, is_bad) = match random.usize(..500) {
            0 => ("x,a", true),
            1 => ("1,a,b", true),
            2 => ("1,\"a\r\n\"b", true),
            3 => ("\r\n1,\"a\nb\"", false),
            _ => ("12345,name", false),
        };
        line += 1 + record.matches('\n').count() as u64;
        expected.extend(is_bad.then_some((row, line)));
        _ = write!(text, "{record}\r\n");
    }
    let (mut found, mut facts) = (Vec::new(), 0);
    let read = read_past_faults(
        &template(PEOPLE),
        &Input::bytes(Format::Csv, text),
        1000,
        &mut |batch| {
            facts += batch.num_rows();
            Ok(())
        },
        &mut |fault, _| {
            found.push((fault.row.unwrap(), fault.line.unwrap().get()));
            Ok(())
        },
    );
    assert_eq!((read.unwrap(), facts + found.len()), (rows, rows as usize));
    assert_eq!(found, expected);
}

#[test]
fn a_far_value_settles_or_refutes_an_early_one() {
    let file = |last: &str| format!("d;n\n{}{last}", "01/02/2024;1.250\n".repeat(PIECE_BYTES / 4));
    let read = |last| in_large_batches("d:date n:double", file(last));
    assert_eq!(read("13/02/2024;0,5").unwrap()[0], "2024-02-01|1250.0");
    assert_eq!(read("02/13/2024;0.5").unwrap()[0], "2024-01-02|1.25");
    let both = read("13/02/2024;0,5\n02/13/2024;0,5").unwrap_err();
    assert_eq!((both.row, both.option), (Some(1), Some("dates")));
}

#[test]
fn a_guess_rests_on_the_last_row_too() {
    let rows = PIECE_BYTES / 4;
    let file: String = (0..rows).map(|id| format!("{id},1,12345,2024-01-31\n")).collect();
    let guessed = guesses::columns(&format!("id,n,zip,at\n{file}0,0.125,00420,2024-01-31 10:00"));
    assert_eq!(guessed, "id:bigint n:decimal(18,3) zip:text at:timestamp");
    let objects = "{\"a\":1}\n".repeat(rows);
    assert_eq!(guesses::columns(&format!("{objects}{{\"b\":true}}")), "a:bigint b:boolean");
}

/// Text that is padded with spaces is never plain, so it is read value by value.
#[test]
fn the_quick_loops_agree_with_reading_value_by_value() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..3000 {
        let ty = ["int", "bigint", "double", "decimal(6,2)", "decimal(38,20)"][random.usize(..5)];
        let mut number = |_| {
            let digits = |random: &mut fastrand::Rng, most| -> String {
                (0..random.usize(..most))
                    .map(|_| random.choice(['0', '0', '1', '7', '9']).unwrap())
                    .collect()
            };
            let (sign, point) = (["", "-"][random.usize(..2)], ["", "."][random.usize(..2)]);
            let most = [4, 18][random.usize(..2)];
            format!("{sign}{}{point}{}", digits(&mut random, most), digits(&mut random, 5))
        };
        let values = [0, 1].map(&mut number);
        let read = |pad| {
            csv(
                &format!("k:int n:{ty}"),
                format!("k;n\n1;{}{pad}\n2;{}{pad}", values[0], values[1]),
            )
        };
        assert_eq!(read("").ok(), read(" ").ok(), "{ty} {values:?}");
    }
}

#[test]
fn a_number_in_a_word_is_read_as_digit_by_digit() {
    let (mut random, mut numbers) = (fastrand::Rng::with_seed(8), 0);
    for _ in 0..200_000 {
        let bytes = [(); 8].map(|()| *random.choice(b"0123456789990.-/: e").unwrap());
        let text = str::from_utf8(&bytes[..random.usize(..=8)]).unwrap();
        let read = numbers::in_word(u64::from_le_bytes(bytes), text.len());
        assert_eq!(read, numbers::short(text), "{text}");
        numbers += usize::from(read.is_some());
    }
    assert!(numbers > 20_000);
}

#[test]
fn rows_that_end_in_a_quote_and_a_return_are_cut_apart() {
    let row = format!("\"1\",\"{}\"\r", "x".repeat(MAX_ROW_BYTES / 100));
    assert_eq!(
        in_large_batches(PEOPLE, format!("\"id\",\"name\"\r{}", row.repeat(210))).unwrap().len(),
        210
    );
}

#[test]
fn percentages_are_at_odds_with_bare_numbers_in_a_later_piece() {
    let file = format!("n\n12%\n{}12\n", "0\n".repeat(PIECE_BYTES));
    let error = in_large_batches("n:decimal(8,2)", file).unwrap_err();
    assert!(error.message.contains("more than one unit"), "{error}");
}
