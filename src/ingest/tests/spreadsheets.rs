//! What spreadsheets do to a table when they save it as text.

use std::io::Write;

use super::*;

#[test]
fn formatted_numbers_give_their_values() {
    let clean = ["-1234.50", "0.25", "7.00"];
    for variant in [
        "\"($1,234.50)\"\n$0.25\n$7",
        "\"-$1,234.50\"\n$ 0.25\n$7.00",
        "\"1.234,50-\"\n\"0,25\"\n7",
        "\"−1 234,50 €\"\n\"0,25 €\"\n7 €",
        "-123450%\n25%\n700.0 %",
    ] {
        assert_eq!(csv("n:decimal(8,2)", format!("n\n{variant}")).expect(variant), clean);
    }
    for (values, cause) in [
        ("$1\n€2", "more than one unit: row 1 has \"$1\""),
        ("12%\n0\n12", "more than one unit"),
        ("$1%", "does not fit"),
        ("-(1)", "does not fit"),
        ("1 kg", "does not fit"),
    ] {
        let error = csv("n:decimal(8,2)", format!("n\n{values}")).expect_err(values);
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn a_year_of_two_digits_needs_its_option() {
    let text = "d\n1/31/49\n2/1/50\n31-Jan-24\n";
    assert_eq!(csv("d:date", text).unwrap_err().option, Some("years"));
    let read = csv_with("d:date", "years=1950", text).unwrap();
    assert_eq!(read, ["2049-01-31", "1950-02-01", "2024-01-31"]);
    assert!(csv_with("d:date", "years=2000", "d\nMay 2024\n").is_err());
}

#[test]
fn a_last_row_of_totals_is_never_loaded_unasked() {
    let (columns, facts) = ("port:text n:decimal(6,1)", "port;n\nOslo;1,5\nTotal;2\n");
    let with_totals = format!("{facts}Grand total;3,5\n\n");
    let error = csv(columns, &with_totals).unwrap_err();
    assert_eq!((error.row, error.option), (Some(3), Some("totals")));
    let expected = ["Oslo|1.5", "Total|2.0"];
    assert_eq!(csv_with(columns, "totals=skip", &with_totals).unwrap(), expected);
    assert_eq!(csv_with(columns, "totals=keep", &with_totals).unwrap().len(), 3);
    assert_eq!(csv(columns, format!("{facts}Total;9\n")).unwrap().len(), 3);
    assert_eq!(csv_with(columns, "totals=skip", &format!("{facts}Riga;3,5\n")).unwrap().len(), 3);
    for ending in ["Total;3,5\nSource: here", "Gesamtergebnis:;3,5", "Total 2024;3,5"] {
        let text = format!("{facts}{ending}");
        assert_eq!(csv(columns, &text).unwrap_err().option, Some("totals"), "{ending}");
        assert_eq!(csv_with(columns, "totals=skip", &text).unwrap(), expected);
    }
    assert_eq!(
        csv_with(columns, "totals=skip", &format!("{facts}Grand Rapids;7")).unwrap().len(),
        3
    );
    let nested = "port,n\na,1\nb,2\nEast Total,3\nc,4\nWest Total,4\nGrand Total,7";
    for options in ["", "totals=skip"] {
        assert!(csv_with(columns, options, nested).unwrap_err().message.contains("subtotals"));
    }
    assert_eq!(csv("id:int n:int", "id,n\n1,5\nTotal,5\n").unwrap_err().option, Some("totals"));
}

#[test]
fn a_row_that_quotes_its_numbers_writes_null_as_empty_quotes() {
    assert_eq!(csv(PEOPLE, "\"id\",\"name\"\n\"1\",\"\"\n2,\"\"\n").unwrap(), ["1|∅", "2|"]);
    assert_eq!(csv("n:int", "n\n1\n\"\"\n3").unwrap(), ["1", "∅", "3"]);
}

#[test]
fn other_encodings_are_read_when_they_are_named() {
    let read = |encoding: Option<&str>| {
        let options = ReadOptions { encoding: encoding.map(Into::into), ..ReadOptions::default() };
        let input = Input::bytes(Format::Any, &b"id,gr\xf6\xdfe\n1,caf\xe9 \x80\n"[..]);
        rows(&template("id:int größe:text"), &input.with_options(options))
    };
    assert_eq!(read(Some("Windows-1252")).unwrap(), ["1|café €"]);
    assert_eq!(csv_with("t:text", "encoding=latin1", "\u{feff}t\né").unwrap(), ["é"]);
    for wrong in [None, Some("utf-8"), Some("klingon")] {
        assert_eq!(read(wrong).unwrap_err().option, Some("encoding"));
    }
}

#[test]
fn columns_can_be_renamed_and_left_out() {
    let rename = r#"rename={"No.":"id","column 1":null,"Notes":null}"#;
    for text in [",no.,Notes,name\n0,1,x,a\n", r#"[{"No.":1,"notes":{"x":[]},"name":"a"}]"#] {
        let input = Input::bytes(Format::Any, text)
            .with_options(serde_urlencoded::from_str(rename).unwrap());
        assert_eq!(rows(&template(PEOPLE), &input).expect(text), ["1|a"]);
    }
    assert_eq!(csv(PEOPLE, "id,notes\n1,x\n").unwrap_err().option, Some("rename"));
    assert!(csv_with(PEOPLE, r#"rename={"a":"b"}"#, "id\n1\n").is_err());
}

#[test]
fn each_text_format_is_known_by_its_content_also_in_gzip() {
    for text in [
        "id\tname\n1\ta\n2\tb\n",
        "\n[ {\"id\":1,\"name\":\"a\"},\n{\"NAME\":\"b\",\"id\":2} ]",
        "{\"id\":1,\"name\":\"a\"}\r{\"id\":2,\"name\":\"b\"}\r",
        "{\n\"id\":1,\"name\":\"a\"}\n{\n\"id\":2,\"name\":\"b\"}",
    ] {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(text.as_bytes()).unwrap();
        let gzip = gzip.finish().unwrap();
        let read =
            |bytes: &[u8]| rows(&template(PEOPLE), &Input::bytes(Format::Any, bytes.to_vec()));
        assert_eq!(read(text.as_bytes()).expect(text), ["1|a", "2|b"]);
        assert_eq!(read(&gzip).expect(text), ["1|a", "2|b"]);
        let cut = read(&gzip[..gzip.len() - 3]).unwrap_err();
        assert!(cut.message.contains("gzip file is damaged"), "{cut}");
    }
}
