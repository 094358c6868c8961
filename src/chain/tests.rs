//! What every [`Chain`] must do.

use alloy::sol_types::{SolCall, SolError, SolEvent};

use super::*;
use crate::contract::FactLedger::{Piece, WrongContent, appendCall, commitCall, stateCall};
use crate::contract::{deployed_code, deployment};
use crate::schema::Template;
use crate::service::Service;

/// The second account of anvil's well-known test mnemonic.
const TEST_KEY: &str = "0x59c6995e998f97a5a0044966f0945389dc9e86dae88c7a8412f4603b6b78690d";

fn append(data: Vec<u8>) -> Bytes {
    appendCall { kind: 0, data: data.into(), claims: Vec::new(), expected: B256::ZERO }
        .abi_encode()
        .into()
}

async fn conforms(chain: &dyn Chain) {
    let template = Template::from_json(include_bytes!("../../templates/cars.json")).unwrap();
    let deployed = chain.send(None, vec![deployment(&template).unwrap()]).await.unwrap()[0];
    let address = deployed.contract.unwrap();
    assert_eq!(chain.code(address).await.unwrap()[..], *deployed_code());
    assert!(chain.code(Address::repeat_byte(7)).await.unwrap().is_empty());

    // The last is as large, and as dear, as a call may be.
    let pieces = [vec![1], vec![2], vec![0xff; chain.info().max_call_bytes - 256]];
    let receipts = chain.send(Some(address), pieces.clone().map(append).into()).await.unwrap();
    assert!(receipts.iter().all(|receipt| (21_000..MAX_GAS).contains(&receipt.gas_used)));
    let latest = chain.latest_block().await.unwrap();
    assert_eq!(latest, receipts[2].block);

    let topics = vec![Piece::SIGNATURE_HASH, B256::ZERO];
    let filter = LogFilter { address, topics: topics.clone(), blocks: deployed.block + 1..=latest };
    let logs = chain.logs(filter.clone()).await.unwrap();
    let data =
        logs.iter().map(|log| Piece::decode_raw_log(&topics, &log.data).unwrap().data.to_vec());
    assert!(data.eq(pieces));
    for (log, receipt) in logs.iter().zip(&receipts) {
        assert_eq!((log.block, log.transaction), (receipt.block, receipt.hash));
        let gas_used = chain.gas_used(log.block, log.transaction).await.unwrap();
        assert_eq!(gas_used, Some(receipt.gas_used));
    }
    assert_eq!(chain.gas_used(latest, B256::repeat_byte(1)).await.unwrap(), None);
    let other_upload = vec![Piece::SIGNATURE_HASH, B256::repeat_byte(1)];
    assert_eq!(chain.logs(LogFilter { topics: other_upload, ..filter.clone() }).await.unwrap(), []);
    assert_eq!(chain.logs(LogFilter { address: Address::ZERO, ..filter }).await.unwrap(), []);

    let state = || chain.call(address, stateCall {}.abi_encode().into());
    let before = state().await.unwrap();
    assert_eq!(before.0, latest);
    assert_eq!(stateCall::abi_decode_returns(&before.1).unwrap().deployedAt, deployed.block);
    let content = B256::repeat_byte(1);
    let unstaged =
        commitCall { kind: 0, id: content, content, claims: Vec::new(), expected: B256::ZERO };
    match chain.send(Some(address), vec![unstaged.abi_encode().into()]).await {
        Err(SendError::Reverted(reason)) => assert!(reason.starts_with(&WrongContent::SELECTOR)),
        other => panic!("{other:?}"),
    }
    assert_eq!(state().await.unwrap(), before);
}

#[tokio::test]
async fn the_embedded_chain_conforms() {
    let folder = tempfile::tempdir().unwrap();
    conforms(&EmbeddedChain::open(folder.path(), 131_072).unwrap()).await;
}

#[tokio::test]
async fn a_node_conforms_over_http_and_websocket_with_either_signer() {
    let anvil = Service::start("anvil", &[]);
    conforms(&RpcChain::connect(&anvil.url(), None, 131_072).await.unwrap()).await;
    let websocket = anvil.url().replace("http", "ws");
    conforms(&RpcChain::connect(&websocket, Some(TEST_KEY), 131_072).await.unwrap()).await;
}

#[tokio::test]
async fn an_old_fork_with_small_blocks_conforms() {
    let anvil = Service::start("anvil", &["--hardfork", "berlin", "--gas-limit", "3000000"]);
    conforms(&RpcChain::connect(&anvil.url(), Some(TEST_KEY), 131_072).await.unwrap()).await;
}
