//! Templates guessed from files.

use super::*;

fn guessed(options: &str, text: &str) -> Result<Guess> {
    let options = serde_urlencoded::from_str(options).unwrap();
    guess(
        "My Sales (2).csv.gz".as_ref(),
        &Input::bytes(Format::Any, text.to_owned()).with_options(options),
    )
}

/// With `*` after the key.
fn in_words(guess: &Guess) -> String {
    let columns = guess.template.columns.iter();
    let word = |column: &crate::schema::Column| {
        format!("{}:{}{}", column.name, column.ty, if column.primary_key { "*" } else { "" })
    };
    columns.map(word).collect::<Vec<_>>().join(" ")
}

pub fn columns(text: &str) -> String {
    in_words(&guessed("", text).unwrap())
}

#[test]
fn each_type_holds_every_value_as_it_was_meant() {
    let (address, huge) = (format!("0x{}", "aB".repeat(20)), "9".repeat(50));
    for (values, expected) in [
        ("1|-2|NA|12.0|1e3", "bigint"),
        ("00420|12345", "text"),
        ("+306912345678|+4712345678", "text"),
        ("(1)|(2)", "text"),
        ("1.2.10|1.3.11", "text"),
        ("1,5|2.5", "text"),
        ("$1|€2", "text"),
        ("1|2|many", "text"),
        ("0.5|12", "decimal(18,2)"),
        ("1,250|0,5", "decimal(18,3)"),
        ("10.00|25.00", "decimal(18,2)"),
        ("$-|$5", "bigint"),
        ("192.168.100.200", "text"),
        ("20-11-45|30-12-99", "text"),
        ("1,250|1,000,000", "bigint"),
        ("12.5%|7%", "decimal(18,3)"),
        ("($1,234.50)|$7", "decimal(18,2)"),
        ("0.30000000000000004|1e-30", "double"),
        ("12.123456789012345678", "decimal(38,18)"),
        ("9223372036854775808", "decimal(38,0)"),
        (&huge, "uint256"),
        (&format!("-{huge}"), "int256"),
        ("TRUE|false", "boolean"),
        ("NO|NA", "text"),
        ("2024-01-31|2024-02-01 00:00:00|31 Jan 2024", "date"),
        ("2024-01-31T00:00:00+02:00", "timestamp"),
        ("2024-01-31|2024-02-30", "text"),
        (&address, "address"),
        (&format!("{address}|0xff"), "bytes"),
    ] {
        let rows: String = values.split('|').map(|value| format!("a\t{value}\n")).collect();
        let file = format!("k\tv\n{rows}");
        let guess = guessed("", &file).expect(values);
        assert_eq!(guess.template.columns[1].ty.to_string(), expected, "{values}");
        let loaded = super::rows(&guess.template, &Input::bytes(Format::Csv, file)).expect(values);
        assert_eq!(loaded.len() as u64, guess.rows);
    }
}

#[test]
fn files_as_people_save_them_give_the_clean_files_template_and_facts() {
    let clean = "id,zip,day,price\n1,00420,2024-01-02,1234.5\n2,12345,2024-01-31,\n";
    for variant in [
        clean,
        &format!("\u{feff}Sales, 2024\r\n\r\n{}", clean.replace('\n', "\r\n")),
        &format!("# Exported: today\nKey,,Values,\n{clean},,,\n"),
        &clean.replace(',', ", "),
        &format!(",{}", clean.replace('\n', ",\n,")),
        "sep=;\nid;zip;day;price\n1;00420;02.01.2024;1.234,5\n2;12345;31.01.2024;\n",
        "\"id\",\"zip\",\"day\",\"price\"\n\"1\",\"00420\",\"1/2/2024\",\"1,234.50\"\n\"\",\"\",\"\",\"\"\n\"2\",\"12345\",\"1/31/2024\",\"\"",
        r#"[{"id":1,"zip":"00420","day":"02/01/2024"  ,"price":1234.5},{"ID":"2","zip":"12345","day":"31/01/2024"}]"#,
    ] {
        let guess = guessed("", variant).expect(variant);
        assert_eq!(
            in_words(&guess),
            "id:bigint* zip:text day:date price:decimal(18,2)",
            "{variant}"
        );
        let facts = serde_json::json!([
            ["1", "00420", "2024-01-02", "1234.50"],
            ["2", "12345", "2024-01-31", null]
        ]);
        assert_eq!((guess.rows, serde_json::json!(guess.preview.rows)), (2, facts), "{variant}");
        assert_eq!(guess.template.name, "my_sales_2");
    }
}

#[test]
fn any_header_gives_columns_that_the_file_loads_into() {
    for (text, expected) in [
        (
            ",a,A,_id,\"two\nlines\"\n0,x,x,x,x\n",
            "column 1:bigint a:text A (3):text _id (4):text two lines:text",
        ),
        ("country,2023,2024\nPeru,1,2\n", "country:text 2023:bigint 2024:bigint"),
        ("a;b\n1,5;2,5\n", "a:decimal(18,2) b:decimal(18,2)"),
        ("name\nAda\n", "name:text"),
        ("a,b\n", "a:text b:text"),
        ("name,,city\nAnn,x,Oslo\nBob,y,Rome\n", "name:text column 2:text city:text"),
        ("name, city\nAnn, Oslo\nBob, \"Rome, IT\"\n", "name:text city:text"),
        (
            "Account,Mine\nFrom,2024-01-01\n\nday,text,n\n2024-01-02,a,1\n",
            "day:date text:text n:bigint",
        ),
        (&format!("a,b{0}\nx,1{0}\n", ",".repeat(5000)), "a:text b:bigint"),
    ] {
        assert_eq!(columns(text), expected);
    }
    for (options, text, expected) in [
        ("skip=1", "a,b\nx,p\ny,q\n", "a:text b:text"),
        ("columns=a,b", "a,b\nx,1\ny,2\n", "a:text b:bigint"),
        ("decimal=comma", "v;n\n1.5;1,5\n1.6;2", "v:text n:decimal(18,2)"),
        (r#"rename={"_id":null}"#, "{\"_id\":{},\"a\":1}\n{\"a\":2}", "a:bigint"),
        (r#"rename={"a":"x"}"#, "a,a\n1,2\n3,4", "x:bigint a (2):bigint"),
    ] {
        let guess = guessed(options, text).expect(text);
        assert_eq!((&*in_words(&guess), guess.rows), (expected, 2));
    }
    assert!(
        guessed("", "name,city\nAnn,Oslo\nBob,Rome, IT\n")
            .unwrap_err()
            .message
            .contains("3 fields")
    );
    assert_eq!(in_words(&guessed("columns=a,b&skip=0", "x,y\nz,w\n").unwrap()), "a:text b:text");
}

#[test]
fn only_the_tables_own_unique_id_becomes_its_key() {
    let guess = guessed("", "n,customer_id,my_sale_id,order_id\n1,7,a,5\n2,8,b,5\n").unwrap();
    assert_eq!(in_words(&guess), "n:bigint customer_id:bigint my_sale_id:text* order_id:bigint");
    assert_eq!(guess.unique, ["n", "customer_id", "my_sale_id"]);
    assert_eq!(columns("my_id,n\n1,1\n"), "my_id:bigint n:bigint");
    assert_eq!(columns("id,n\n1,1\n,2\n"), "id:bigint n:bigint");
}

#[test]
fn what_is_ambiguous_names_its_option_and_what_was_chosen_is_noted() {
    for (text, option, setting, note) in [
        ("a;d\nx;01/02/2024\n", "dates", "dmy", "the day before the month"),
        ("a;n\nx;1,250\n", "decimal", "comma", "a decimal comma"),
        ("a;d\nx;1/31/24\n", "years", "1950", "the month before the day"),
        ("a;n\nx;1\ny;2\nTotal;3\n", "totals", "skip", "totals"),
        ("a,n\n,kg\nx,1%\ny,2%\n", "skip", "2", "100% as 1"),
        ("a,n\nw,-\nx,601 234\ny,2\n", "skip", "0", "row 1 has \"-\""),
        ("tags\nred;blue\ngreen;red\n", "skip", "1", "header is on line 2"),
        (
            "x,1\ny,2\nz,some\n",
            "columns",
            "a,n&skip=0",
            "\"n\" is text, because row 3 has \"some\"",
        ),
    ] {
        assert_eq!(guessed("", text).unwrap_err().option, Some(option), "{text}");
        let notes = guessed(&format!("{option}={setting}"), text).expect(text).notes.concat();
        assert!(notes.contains(note), "{notes}");
    }
}
