//! The contract as outsiders meet it: compiled by solc, and called through `ethers`.

use std::io::{Seek, Write};
use std::process::Command;
use std::sync::Arc;

use ethers::abi::{Abi, ParamType, Token, Tokenize, decode, encode};
use ethers::prelude::{
    Address, Bytes, Contract, ContractFactory, Filter, H256, Http, I256, Middleware, Provider, U256,
};
use ethers::utils::keccak256;
use serde_json::{Value, json};
use smartviews::{CommitKind, ErrorKind, Format, solidity};

use crate::support::{Fixture, Service, assert_mentions, parsed, template};

type Caller = Contract<Provider<Http>>;

/// The contracts in one source file, by name.
fn compile(source: &str) -> Value {
    let settings: Value =
        serde_json::from_str(include_str!("../../contracts/solc-settings.json")).unwrap();
    let request = json!({ "language": "Solidity", "sources": { "t.sol": { "content": source } }, "settings": settings });
    // solc-js loses data on pipes, so it gets files.
    let (mut input, mut output) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
    input.write_all(request.to_string().as_bytes()).unwrap();
    input.rewind().unwrap();
    let mut solc = Command::new("bash");
    solc.args(["-c", "source scripts/tools.sh && need solcjs && solcjs --standard-json"]);
    assert!(solc.stdin(input).stdout(output.try_clone().unwrap()).status().unwrap().success());
    output.rewind().unwrap();
    let printed = std::io::read_to_string(output).unwrap();
    let mut compiled: Value = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
    assert_eq!(compiled["errors"], Value::Null);
    compiled["contracts"]["t.sol"].take()
}

fn code(contract: &Value, which: &str) -> Bytes {
    contract["evm"][which]["object"].as_str().unwrap().parse().unwrap()
}

/// A client that sends from one of anvil's accounts. smartviews signs with the first.
async fn client(anvil: &Service, account: usize) -> Arc<Provider<Http>> {
    let provider = Provider::<Http>::try_from(anvil.url())
        .unwrap()
        .interval(std::time::Duration::from_millis(10));
    let sender = provider.get_accounts().await.unwrap()[account];
    Arc::new(provider.with_sender(sender))
}

async fn ledger(anvil: &Service, address: alloy::primitives::Address, account: usize) -> Caller {
    let artifact: Value =
        serde_json::from_str(include_str!("../../contracts/FactLedger.json")).unwrap();
    let abi: Abi = serde_json::from_value(artifact["abi"].clone()).unwrap();
    Contract::new(Address::from(address.into_array()), abi, client(anvil, account).await)
}

/// A revert comes back as the name of the contract's error.
async fn send(contract: &Caller, method: &str, arguments: impl Tokenize) -> Result<(), String> {
    let call = contract.method::<_, ()>(method, arguments).unwrap();
    let sent = call.send().await.map_err(|refusal| {
        let is_it = |error: &&ethers::abi::ethabi::AbiError| {
            refusal.as_revert().unwrap().starts_with(&error.signature()[..4])
        };
        contract.abi().errors().find(is_it).unwrap().name.clone()
    })?;
    assert_eq!(sent.await.unwrap().unwrap().status, Some(1.into()));
    Ok(())
}

async fn append(ledger: &Caller, kind: u8, content: &[u8]) -> Result<(), String> {
    send(ledger, "append", (kind, Bytes::from(content.to_vec()), Vec::<H256>::new(), H256::zero()))
        .await
}

/// A chunk in the ABI format for a table of one `bigint` column.
fn abi_chunk(values: &[u64]) -> Vec<u8> {
    let row = |&value: &u64| Token::Tuple(vec![Token::Int(value.into()), Token::Array(Vec::new())]);
    let body = encode(&[Token::Array(values.iter().map(row).collect())]);
    [&[2, 0, 0][..], &(body.len() as u32).to_be_bytes(), &body].concat()
}

#[tokio::test]
async fn the_bytes_deployed_are_those_of_the_generated_source() {
    let anvil = Service::start("anvil", &[]);
    let (warehouse, client) = (Fixture::on(&[&anvil], json!({})).await, client(&anvil, 0).await);
    let awkward = [
        "from:int",
        "contract:int",
        "order:int",
        "uint8:int",
        "after:int",
        "nulls:int",
        "1st:int",
        "a b:int",
        "a_b:int",
        "é:int",
        "ü:int",
        "ufixed8x1:int",
        "*/ \"x\" \u{202e}:text",
        "SPDX-License-Identifier: x:text",
    ];
    let own = ["ABCDE", "cars", "flights"].map(|name| {
        (
            serde_json::from_slice(&std::fs::read(format!("templates/{name}.json")).unwrap())
                .unwrap(),
            name,
        )
    });
    for (template, name) in own.into_iter().chain([(template("9 <b>'; }", &awkward), "_9__b_____")])
    {
        let compiled = &compile(&solidity(&parsed(&template)).unwrap())[format!("{name}Table")];
        let (table, _) = warehouse.deploy(&parsed(&template)).await.unwrap();
        let deployment =
            client.get_block_with_txs(table.block).await.unwrap().unwrap().transactions.remove(0);
        assert!(deployment.input.starts_with(&code(compiled, "bytecode")), "{name}");
        let deployed =
            client.get_code(Address::from(table.address.into_array()), None).await.unwrap();
        assert!(!deployed.is_empty() && deployed == code(compiled, "deployedBytecode"), "{name}");
    }
}

const SHOP: &str = r#"
contract Shop {
    function sell(FactLedger table) external {
        salesRow[] memory rows = new salesRow[](2);
        salesRow memory row = rows[0];
        (row.id, row.paid, row.units, row.price) = (1, true, -3, 1250);
        (row.weight, row.item, row.day, row.time) = (0x3ff8000000000000, unicode"thé", 19782, 1500000);
        (row.buyer, row.memo, row.amount, row.change) = (address(0xff), hex"00ab", type(uint256).max, -1);
        rows[1].id = 2;
        rows[1].nulls = new uint16[](11);
        for (uint16 i = 0; i < 11; ++i) rows[1].nulls[i] = i + 1;
        salesRows.append(table, rows);
    }
}"#;

#[tokio::test]
async fn another_contract_appends_and_ethers_reads_and_checks_the_head() {
    let anvil = Service::start("anvil", &[]);
    let warehouse = Fixture::on(&[&anvil], json!({})).await;
    let columns = [
        "id:bigint!",
        "paid:boolean",
        "units:int",
        "price:decimal(8,2)",
        "weight:double",
        "item:text",
        "day:date",
        "time:timestamp",
        "buyer:address",
        "memo:bytes",
        "amount:uint256",
        "change:int256",
    ];
    let owner = ledger(&anvil, warehouse.create("sales", &columns).await, 0).await;
    let compiled =
        &compile(&(solidity(&parsed(&template("sales", &columns))).unwrap() + SHOP))["Shop"];
    let abi = serde_json::from_value(compiled["abi"].clone()).unwrap();
    let factory = ContractFactory::new(abi, code(compiled, "bytecode"), owner.client());
    let shop = factory.deploy(()).unwrap().send().await.unwrap();
    send(&owner, "setWriter", (shop.address(), true)).await.unwrap();
    send(&shop, "sell", owner.address()).await.unwrap();

    let full = format!(
        "1|true|-3|12.50|1.5|thé|2024-02-29|1970-01-01T00:00:01.500Z|0x{:040x}|0x00ab|{}|{}",
        0xff,
        U256::MAX,
        I256::minus_one(),
    );
    assert_eq!(
        warehouse.rows("SELECT * FROM sales").await,
        [full, format!("2{}", "|NULL".repeat(11))]
    );
    warehouse.csv("sales", "id\n3").await;
    let mut writers = [
        format!("{:#x}|2", shop.address()),
        format!("{:#x}|1", owner.client().default_sender().unwrap()),
    ];
    writers.sort();
    assert_eq!(warehouse.rows("SELECT _writer, count(*) FROM sales GROUP BY 1").await, writers);

    // The head, recomputed from the logs as docs/formats.md says.
    let filter = Filter::new().address(owner.address()).from_block(0);
    let hash = |tokens: &[&Token]| {
        Token::FixedBytes(
            keccak256(encode(&tokens.iter().map(|&each| each.clone()).collect::<Vec<_>>())).into(),
        )
    };
    let zero = Token::FixedBytes(vec![0; 32]);
    let (mut head, mut content, mut pieces) = (zero.clone(), zero.clone(), Vec::new());
    for log in owner.client().get_logs(&filter).await.unwrap() {
        let event = owner.abi().events().find(|event| event.signature() == log.topics[0]).unwrap();
        let values = event.parse_log(log.into()).unwrap().params;
        let value = |name| &values.iter().find(|each| each.name == name).unwrap().value;
        if event.name == "Piece" {
            pieces.push(value("data").clone().into_bytes().unwrap());
            content = hash(&[&zero, &Token::FixedBytes(keccak256(pieces.last().unwrap()).into())]);
        } else if event.name == "Committed" {
            let step = hash(&[
                value("kind"),
                &content,
                value("claims"),
                value("writer"),
                value("byOwner"),
            ]);
            head = hash(&[&head, &step, value("time")]);
        }
    }
    assert_eq!(
        head.into_fixed_bytes().unwrap(),
        warehouse.table("sales").await.unwrap().head.to_vec()
    );
    assert_eq!(serde_json::from_slice::<Value>(&pieces[0]).unwrap()["name"], "sales");
    let first_fields =
        ParamType::Tuple([vec![ParamType::Int(256); 5], vec![ParamType::String]].concat());
    let rows = decode(&[ParamType::Array(first_fields.into())], &pieces[1][7..]).unwrap().remove(0);
    assert_eq!(
        rows.into_array().unwrap().remove(0).into_tuple().unwrap()[5],
        Token::String("thé".into())
    );
}

#[tokio::test]
async fn only_writers_write_and_only_the_owner_chooses_them() {
    let anvil = Service::start("anvil", &[]);
    let warehouse = Fixture::on(&[&anvil], json!({})).await;
    let address = warehouse.create("t", &["n:bigint"]).await;
    let (owner, other) = (ledger(&anvil, address, 0).await, ledger(&anvil, address, 1).await);
    let [first, second] = [&owner, &other].map(|each| each.client().default_sender().unwrap());
    let (id, no_claims) = (H256::repeat_byte(1), Vec::<H256>::new());
    let refusals = [
        (append(&other, 0, &abi_chunk(&[1])).await, "NotWriter"),
        (send(&other, "stage", (id, Bytes::from([1]))).await, "NotWriter"),
        (
            send(&other, "commit", (0_u8, id, id, no_claims.clone(), H256::zero())).await,
            "NotWriter",
        ),
        (
            send(&other, "updateViews", (Token::Array(Vec::new()), no_claims.clone())).await,
            "NotWriter",
        ),
        (send(&other, "setWriter", (second, true)).await, "NotOwner"),
        (send(&other, "setOwner", second).await, "NotOwner"),
        (send(&owner, "append", (0_u8, Bytes::new(), no_claims, id)).await, "HistoryMoved"),
    ];
    for (outcome, error) in refusals {
        assert_eq!(outcome, Err(error.into()));
    }

    send(&owner, "setWriter", (second, true)).await.unwrap();
    append(&other, 0, &abi_chunk(&[5])).await.unwrap();
    send(&owner, "setOwner", second).await.unwrap();
    send(&other, "setWriter", (first, false)).await.unwrap();
    let error = warehouse.load("t", Format::Csv, "n\n1").await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Forbidden);
    assert_mentions(error, &[&format!("{first:#x}"), "not a writer"]);
    assert_eq!(warehouse.rows("SELECT n FROM t").await, ["5"]);
}

#[tokio::test]
async fn commits_that_break_the_rules_are_skipped_and_reported() {
    let anvil = Service::start("anvil", &[]);
    let warehouse = Fixture::on(&[&anvil], json!({})).await;
    let writer = ledger(&anvil, warehouse.create("t", &["id:bigint!"]).await, 0).await;
    append(&writer, 0, &abi_chunk(&[1])).await.unwrap();
    let broken = [
        (0, b"not a chunk".to_vec()),
        (0, abi_chunk(&[2, 1])),
        (0, abi_chunk(&[u64::MAX])),
        (0, [abi_chunk(&[2]), vec![2]].concat()),
        (9, abi_chunk(&[2])),
    ];
    for (kind, content) in &broken {
        append(&writer, *kind, content).await.unwrap();
    }
    send(&writer, "stage", (H256::zero(), Bytes::from(abi_chunk(&[2])))).await.unwrap();
    warehouse.csv("t", "id\n2").await;

    let warehouse = warehouse.restart().await;
    assert_eq!(warehouse.rows("SELECT _id, id FROM t").await, ["0|1", "1|2"]);
    assert_eq!(
        warehouse.sql("SELECT count(*) FROM t").await.unwrap().as_of[0].skipped_commits,
        broken.len()
    );
    assert_mentions(
        &warehouse.table("t").await.unwrap().skipped_commits[1].reason,
        &["primary key"],
    );
    let commits = warehouse.commits("t", None, 9).await.unwrap().commits;
    let counted = commits.iter().map(|commit| (commit.facts, commit.skipped.is_some()));
    let expected = [&[(1, false)][..], &[(0, true); 5], &[(1, false), (0, false)]].concat();
    assert_eq!((Vec::from_iter(counted), commits[1].kind), (expected, CommitKind::Unknown));
    assert_mentions(commits[4].skipped.as_ref().unwrap(), &["primary key"]);
}

/// Retracts one fact, as `docs/formats.md` says.
fn retraction(id: i64) -> Vec<u8> {
    let sequence = |value: i64| [&[0, 0][..], &value.to_le_bytes()].concat();
    [&[3, 0, 0, 0, 0, 0, 24, 1, 0, 0, 0][..], &sequence(id), &sequence(1)].concat()
}

#[tokio::test]
async fn only_a_facts_writer_or_the_owner_retracts_it_and_only_the_owner_redefines() {
    let anvil = Service::start("anvil", &[]);
    let warehouse = Fixture::on(&[&anvil], json!({})).await;
    let address = warehouse.create("t", &["n:bigint!"]).await;
    let (owner, other) = (ledger(&anvil, address, 0).await, ledger(&anvil, address, 1).await);
    let other_account = other.client().default_sender().unwrap();
    send(&owner, "setWriter", (other_account, true)).await.unwrap();
    warehouse.csv("t", "n\n1").await;
    append(&other, 0, &abi_chunk(&[2, 4, 8])).await.unwrap();
    assert_eq!(warehouse.rows("SELECT sum(n) FROM t").await, ["15"]);

    let definition = |columns| template("t", columns).to_string().into_bytes();
    append(&other, 0, &[retraction(1), abi_chunk(&[2, 16])].concat()).await.unwrap();
    let broken = [
        (&other, 0, retraction(0), "another writer's"),
        (&other, 0, retraction(1), "second time"),
        (&other, 0, retraction(99), "do not exist"),
        (&other, 0, [abi_chunk(&[32]), retraction(2)].concat(), "after facts"),
        (&other, 0, [retraction(2), abi_chunk(&[8])].concat(), "primary key"),
        (&other, 1, definition(&["n:bigint!", "m:int"]), "only the owner"),
        (&owner, 1, definition(&["n:text!"]), "a column's values"),
    ];
    for (writer, kind, content, reason) in broken {
        append(writer, kind, &content).await.unwrap();
        assert_mentions(
            &warehouse.table("t").await.unwrap().skipped_commits.last().unwrap().reason,
            &[reason],
        );
    }
    assert_eq!(warehouse.rows("SELECT sum(n) FROM t").await, ["31"]);

    // A writer that knows nothing of a new column goes on as before.
    warehouse.rows("ALTER TABLE t ADD COLUMN note text").await;
    append(&other, 0, &abi_chunk(&[64])).await.unwrap();
    warehouse.rows("UPDATE t SET note = 'by the owner' WHERE n = 4").await;
    send(&owner, "setOwner", other_account).await.unwrap();
    for sql in ["DELETE FROM t WHERE n = 8", "ALTER TABLE t ADD COLUMN more int"] {
        assert_eq!(warehouse.sql(sql).await.unwrap_err().kind, ErrorKind::Forbidden);
    }
    warehouse.rows("DELETE FROM t WHERE n = 1").await;
    assert_eq!(warehouse.rows("SELECT sum(n), count(note) FROM t").await, ["94|1"]);
}
