mod guesses;
mod large;
mod spreadsheets;

use super::*;
use crate::error::Result;
use crate::schema::{Template, TextWriter};

fn template(columns: &str) -> Template {
    let properties: Vec<_> = (columns.split(' ').filter_map(|each| each.split_once(':')))
        .map(|(key, ty)| serde_json::json!({ "key": key, "type": ty }))
        .collect();
    let json = serde_json::json!({ "name": "t", "template": { "properties": properties } });
    Template::from_json(json.to_string().as_bytes()).unwrap()
}

/// Rows as `a|b`, with `∅` for NULL.
fn rows(template: &Template, input: &Input) -> Result<Vec<String>> {
    rows_in_batches(template, input, 2)
}

fn rows_in_batches(template: &Template, input: &Input, most: usize) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    read(template, input, most, &mut |batch| {
        assert!(batch.num_rows() <= most);
        for row in 0..batch.num_rows() {
            let cells = template.columns.iter().zip(batch.columns()).map(|(column, array)| {
                if array.is_null(row) {
                    "∅".into()
                } else {
                    TextWriter::new(column.ty, array).text(row)
                }
            });
            rows.push(cells.collect::<Vec<_>>().join("|"));
        }
        Ok(())
    })?;
    Ok(rows)
}

fn csv(columns: &str, text: impl AsRef<[u8]>) -> Result<Vec<String>> {
    rows(&template(columns), &Input::bytes(Format::Csv, text.as_ref().to_vec()))
}

fn json_value(ty: &str, json: &str) -> Result<String> {
    let input = Input::bytes(Format::Json, format!(r#"{{"v":{json}}}"#));
    Ok(rows(&template(&format!("v:{ty}")), &input)?.remove(0))
}

const SALES: &str = "code:text day:date price:decimal(8,2)";

#[test]
fn files_as_people_save_them_equal_the_clean_file() {
    let clean = "code,day,price\n007,2024-01-02,1234.50\nNA,2024-01-31,NA\n,,0.5\n";
    let expected = ["007|2024-01-02|1234.50", "NA|2024-01-31|∅", "∅|∅|0.50"];
    let utf16: Vec<_> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(csv(SALES, utf16).unwrap(), expected);
    for variant in [
        clean,
        clean.trim_end(),
        &format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        &clean.replace('\n', "\r"),
        &clean.replace(',', "\t"),
        &clean.replace(',', ", "),
        "day, code, price\n2024-01-02, \"007\", \"1,234.50\"\n2024-01-31, NA, \n, , 0.5\n",
        &clean.replace('\n', ",,\n\n,,\n"),
        &format!("Sales report,,\n\nPrice\n{clean}"),
        "sep=;\ncode;day;price\n007;02.01.2024;1.234,50\nNA;31.01.2024;\n;;0,5\n",
        " PRICE ,Day,Code\n\"1,234.50\",1/2/2024,007\nnull,1/31/2024,NA\n.5,,\n",
        "code,day,price\n007,02/01/2024,1.2345e3\nNA,31/01/2024 00:00,#N/A\n,,0.500\n",
        "code,day,price\n007,2 Jan 2024,1 234.5\nNA,\"January 31, 2024\",\n,,+0.5\n",
    ] {
        assert_eq!(csv(SALES, variant).expect(variant), expected, "{variant}");
    }
}

#[test]
fn empty_text_is_not_null() {
    assert_eq!(csv("a:text b:text", "a,b\n\"\",x\n,\"y,\n\"\"\"\n").unwrap(), ["|x", "∅|y,\n\""]);
}

#[test]
fn an_ambiguous_or_broken_file_names_the_cause() {
    for (text, cause) in [
        (
            "code,day\nx,01/02/2024\n",
            "row 1 (line 2): column `day`: \"01/02/2024\": the day and month",
        ),
        ("code,day\nx,01/02/2024\ny,13/01/2024\nz,01/13/2024\n", "day and month are ambiguous"),
        ("code,day\nx,01/02/03\n", "day and month are ambiguous"),
        ("code,day\nx,31/01/03\n", "century is ambiguous"),
        ("code;price\nx;1,230\n", "decimal mark is ambiguous"),
        ("code;price\nx;1.230\n", "decimal mark is ambiguous"),
        ("code,price\r\nx,1\r\n\r\ny,1.001\r\n", "row 2 (line 4): column `price`"),
        ("code,cost\nx,1\n", "unknown column \"cost\""),
        ("code,CODE\nx,y\n", "in the header twice"),
        ("code,price\nx\n", "it has 1 field,"),
        ("code,price\nx,1,2\n", "it has 3 fields"),
        ("price,code\n1,\"open\n2,y\n", "never closed"),
        ("x,1\ny,2\n", "no header row"),
        ("x,1\ncode,price\ny,2\n", "may be data"),
        ("", "no header row"),
    ] {
        let error = csv(SALES, text).expect_err(text);
        assert!(error.message.contains(cause), "{text}: {error}");
    }
    assert!(
        csv(SALES, b"code\ncaf\xe9\n").unwrap_err().message.contains("(line 2): it is not UTF-8")
    );
}

#[test]
fn options_settle_what_is_ambiguous() {
    let options = ReadOptions {
        decimal: Some(DecimalMark::Comma),
        dates: Some(DateOrder::Dmy),
        ..ReadOptions::default()
    };
    let input = Input::bytes(Format::Csv, "day;price\n01/02/2024;1.230\n").with_options(options);
    assert_eq!(rows(&template(SALES), &input).unwrap(), ["∅|2024-02-01|1230.00"]);
}

#[test]
fn values_are_read_exactly() {
    let most = "115792089237316195423570985008687907853269984665640564039457584007913129639935";
    let least = "-57896044618658097711785492504343953926634992332820282019728792003956564819968";
    for (ty, json, expected) in [
        ("bigint", "9007199254740993", "9007199254740993"),
        ("bigint", "\"-9223372036854775808\"", "-9223372036854775808"),
        ("int", "1.0e3", "1000"),
        ("decimal(4,2)", "\"12.30\"", "12.30"),
        ("decimal(38,38)", "1e-38", "0.00000000000000000000000000000000000001"),
        ("double", "-0.0", "0.0"),
        ("uint256", most, most),
        ("uint256", "\"0xff\"", "255"),
        ("int256", least, least),
        ("timestamp", "\"2024-03-01 01:30:00.000001+02\"", "2024-02-29T23:30:00.000001Z"),
        ("timestamp", "\"2024-03-01 1:30 PM\"", "2024-03-01T13:30:00Z"),
        ("date", "\"0001-01-01\"", "0001-01-01"),
        ("text", "false", "false"),
        ("bytes", "\"0xAB\"", "0xab"),
        ("text", r#""a\u0000\"""#, "a\0\""),
    ] {
        assert_eq!(json_value(ty, json).expect(json), expected);
    }
}

#[test]
fn values_that_do_not_fit_are_refused() {
    for (ty, values) in [
        ("int", &["2147483648", "1.5", "true", "\"\"", "\"1,000\"", "[1]", "1e999999999"][..]),
        ("bigint", &["9223372036854775808"]),
        ("decimal(4,2)", &["100", "0.001"]),
        ("double", &["\"NaN\"", "\"inf\"", "1e999", "1e-999"]),
        ("uint256", &["-1", "1e78", "\"0x\""]),
        ("int256", &["6e76"]),
        ("date", &["\"2023-02-29\"", "\"2024-01-01T10:00:00Z\"", "\"01/02/2024\"", "202411"]),
        ("timestamp", &["\"2024-01-01T00:00:00.0000001Z\"", "\"2016-12-31T23:59:60Z\""]),
        ("address", &["\"0x12\""]),
        ("bytes", &["\"ab\"", "\"0xabc\"", "\"0x0xab\""]),
        ("boolean", &["2"]),
        ("text", &["{}", r#""\ud800""#]),
    ] {
        for json in values {
            let error = json_value(ty, json).expect_err(json);
            assert_eq!((error.row, error.column.as_deref()), (Some(1), Some("v")), "{json}");
        }
    }
}

#[test]
fn json_faults_name_their_row() {
    let long = format!(r#"[{{}},{{"code":"{}"}}]"#, "x".repeat(MAX_ROW_BYTES + 20_000));
    for (format, text, cause) in [
        (Format::Json, r#"[{},{"cost":1}]"#, "row 2: unknown column"),
        (
            Format::Json,
            r#"[{},{"code":"a","CODE":"b"}]"#,
            "row 2: column `CODE`: it is given twice",
        ),
        (Format::Json, "[{},7]", "row 2: bad JSON"),
        (Format::Json, "[{},\n{", "row 2 (line 2): bad JSON"),
        (Format::Json, "[{}] {}", "trailing characters"),
        (Format::Json, &long, "it is longer than 16 MiB"),
        (Format::Ndjson, "{}\n\n{\"price\":\"x\"}", "row 2 (line 3): column `price`"),
    ] {
        let error = rows(&template(SALES), &Input::bytes(format, text.to_owned())).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn what_could_be_misread_is_refused() {
    let cases = [
        (
            "id:int t:text",
            "id,t\n1,\"Big\n2,plain\n3,\"Small\n4,x\n",
            "(line 4): text follows a closing quote",
        ),
        ("t:text", "t\n\"Heroes\" live\n", "closing quote"),
        ("t:text", "t\n\"a\"b\"\n", "closing quote"),
        ("lat:double n:double", "lat,n\n40.712,\"1,5\"\n", "ambiguous"),
        ("n:double", "n\n\"1,234.50\"\n\"1,23\"\n", "both decimal points and decimal commas"),
        ("d:date", "d\n13/01/2024\n01/13/2024\n", "day first and with the month first"),
        ("d:date", "d\n2024-01-31T23:00:00-01:00\n", "does not fit"),
        ("id:int", ",id\n0,1\n", "row index"),
        ("n:int", "n\n+\n", "does not fit"),
        ("n:decimal(5,1)", "n\n+-5\n", "does not fit"),
    ];
    for (columns, text, cause) in cases {
        let error = csv(columns, text).expect_err(text);
        assert!(error.message.contains(cause), "{text}: {error}");
    }
}

#[test]
fn an_option_holds_for_every_value() {
    let options = ReadOptions {
        decimal: Some(DecimalMark::Point),
        dates: Some(DateOrder::Mdy),
        ..ReadOptions::default()
    };
    let read = |text: &'static str| {
        rows(
            &template("d:date n:double"),
            &Input::bytes(Format::Csv, text).with_options(options.clone()),
        )
    };
    assert_eq!(
        read("d,n\n01.02.2024,1e-02\n2024-01-31T00:00:00+02:00,\n").unwrap(),
        ["2024-01-02|0.01", "2024-01-31|∅"]
    );
    assert!(read("d\n13/01/2024\n").is_err());
}

#[test]
fn a_row_of_empty_texts_is_a_fact_unless_the_file_quotes_everything() {
    assert_eq!(csv("a:text b:text", "a,b\n\"\",\"\"\n\" \",\n,\n").unwrap(), ["|", " |∅"]);
    assert_eq!(csv("a:text b:int", "\"a\",\"b\"\n\"\",\"\"\n\"x\",\"1\"\n").unwrap(), ["x|1"]);
}

#[test]
fn column_names_in_a_value_are_not_a_header() {
    assert_eq!(csv("a:int b:text c:int", "a,b\n1,x|a|b|c|y\n").unwrap(), ["1|x|a|b|c|y|∅"]);
}

/// Reads CSV under options written as a query string.
fn csv_with(columns: &str, options: &str, text: &str) -> Result<Vec<String>> {
    let options = serde_urlencoded::from_str(options).unwrap();
    rows(&template(columns), &Input::bytes(Format::Csv, text.to_owned()).with_options(options))
}

const PEOPLE: &str = "id:int name:text";

#[test]
fn the_delimiter_and_quote_can_be_set() {
    for (options, text, expected) in [
        ("delimiter=:", "id:name\n1:\"a:b\"\n", "1|a:b"),
        ("delimiter=^", "Title\nname^id\na,b^1\n", "1|a,b"),
        (r"delimiter=\t", "id\tname\n1\ta\n", "1|a"),
        ("delimiter=%09", "id\tname\n1\ta\n", "1|a"),
        ("quote='", "'id','name'\n1,'it''s, \"a\"'\n", "1|it's, \"a\""),
        ("quote='", "id,name\n1,''\n", "1|"),
        ("quote=", "id,name\n1,\"a\" b\n", "1|\"a\" b"),
        (r"null=\N", "id,name\n1,\\N\n", "1|∅"),
    ] {
        assert_eq!(csv_with(PEOPLE, options, text).expect(text), [expected], "{options}");
    }
}

#[test]
fn a_header_counts_whether_or_not_it_is_skipped() {
    for ending in ["\n", "\r\n", "\r"] {
        let text = "name,id\na,1\nb,2\n".replace('\n', ending);
        for columns in ["", "columns=*", "columns=NAME,id"] {
            let read = |skip: &str| csv_with(PEOPLE, &format!("{columns}&{skip}"), &text).unwrap();
            for skip in ["", "skip=1"] {
                assert_eq!(read(skip), ["1|a", "2|b"], "{columns} {skip} {text:?}");
            }
            assert_eq!(read("skip=2"), ["2|b"]);
            assert_eq!(read("skip=4294967295"), [""; 0]);
        }
        assert_eq!(csv_with(PEOPLE, "skip=0", &text).unwrap(), ["1|a", "2|b"]);
    }
}

#[test]
fn a_file_with_no_header_loses_no_row() {
    for (options, text) in [
        ("columns=*", "1,name\n2,b\n"),
        ("columns=*", "\n1\tname\n2\tb"),
        ("columns=*&delimiter=:", "1:name\n2:b\n"),
        ("columns=name,id", "name;1\nb;2\n"),
        ("columns=*&skip=1", "Number,Person\n1,name\n2,b\n"),
        ("columns=*&skip=1", "id,person\n1,name\n2,b\n"),
        ("columns=*&skip=2", "\"not CSV\nwide,as,data\nid,name\n1,name\n2,b\n"),
    ] {
        assert_eq!(csv_with(PEOPLE, options, text).expect(text), ["1|name", "2|b"], "{text}");
    }
    assert_eq!(csv_with("a:int b:text c:int", "columns=*", "1, x, 2\n").unwrap(), ["1|x|2"]);
    assert_eq!(csv_with(PEOPLE, "columns=name&skip=0", "a, b\nc\n").unwrap(), ["∅|a, b", "∅|c"]);
    assert_eq!(csv_with(PEOPLE, "columns=name&skip=0", "name\nc\n").unwrap(), ["∅|name", "∅|c"]);
}

#[test]
fn a_doubtful_first_row_or_a_bad_option_is_refused() {
    for (options, text, cause) in [
        ("columns=*", "Number,Person\n1,a\n", "if that row is a header"),
        ("columns=*", "id,person\n1,a\n", "unknown column \"person\""),
        ("columns=*&skip=1", "id,name,age\n1,a,2\n", "unknown column \"age\""),
        ("columns=name", "Person\na\n", "could be a header or a fact"),
        ("columns=*", "1,a\nid,name\n2,b\n", "may be data"),
        ("columns=*&skip=1", "name,number\n1,2\n", "the header has \"name\" as field 1"),
        ("columns=id,name", "name,id\n1,2\n", "the header has \"name\" as field 1"),
        ("columns=id,name", "id\n1\n", "names that the header lacks"),
        ("columns=*", "1,a;b\n", "more than one separator"),
        ("columns=*", "1:a\n", "no usual separator"),
        ("columns=*&skip=1", "x\n1,a\n2\n", "row 2 (line 3): it has 1 field, and should have 2"),
        ("columns=id,ID", "1,2\n", "in the column list twice"),
        ("columns=id,age", "1,2\n", "unknown column \"age\""),
        ("columns=", "1\n", "empty name"),
        ("delimiter=||", "", "one ASCII character"),
        ("quote=é", "", "one ASCII character"),
        ("delimiter=\"", "", "must differ"),
        ("quote='", "id,name\n1,'a'b\n", "closing quote"),
    ] {
        let error = csv_with(PEOPLE, options, text).expect_err(text);
        assert!(error.message.contains(cause), "{options} {text}: {error}");
    }
}
