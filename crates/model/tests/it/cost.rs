//! Each token is billed once, and unknown is not zero.

use proofmark_model::Price;
use proofmark_record::{Reply, Spend, Usage, Usd};
use serde_json::{Value, json};

use crate::{
    provider::*,
    server::{Ending, Response},
};

const USAGE: Usage = Usage { input: 100, output: 10, cache_read: 1000, cache_write: 200 };
/// `USAGE` at `PRICE`.
const COST: f64 = 0.0015;

async fn reply(api: Api, responses: &[Response], price: Option<Price>) -> Reply {
    ask(&api.serve_with(responses, |settings| settings.price = price).await.1).await.unwrap()
}

fn with_usage(api: Api, stream: bool, change: impl FnOnce(&mut Value)) -> Response {
    let mut said = api.says("Done.", &[]);
    change(&mut said.usage);
    said.response(stream)
}

#[tokio::test]
async fn each_token_is_billed_once_at_its_own_price() {
    let plain = Price { cache_read: None, cache_write: None, ..PRICE };
    for (api, stream) in WAYS {
        for (price, cost) in [(PRICE, COST), (plain, 0.00405), (Price::default(), 0.0)] {
            let spend = reply(api, &[with_usage(api, stream, |_| {})], Some(price)).await.spend;
            let known_cost = cost.into();
            assert_eq!(spend, Spend { calls: 1, usage: USAGE, known_cost, ..Spend::default() });
        }
    }
}

#[tokio::test]
async fn with_no_price_the_cost_is_unknown() {
    for (api, stream) in WAYS {
        let spend = reply(api, &[with_usage(api, stream, |_| {})], None).await.spend;
        assert_eq!((spend.cost(), spend.usage), (None, USAGE));
    }
}

#[tokio::test]
async fn with_no_usage_the_cost_is_unknown_but_caps_still_bind() {
    let zeros = json!({ "prompt_tokens": 0, "completion_tokens": 0, "input_tokens": 0, "output_tokens": 0 });
    for (api, stream) in WAYS {
        for usage in [Value::Null, json!({}), zeros.clone()] {
            let response = [with_usage(api, stream, |old| *old = usage)];
            let spend = reply(api, &response, Some(PRICE)).await.spend;
            assert_eq!((spend.cost(), spend.usage), (None, Usage::default()));
            assert!(spend.tokens() > 0 && spend.charged() > Usd::ZERO, "{spend:?}");

            let free = reply(api, &response, Some(Price::default())).await.spend;
            assert_eq!((free.cost(), free.tokens()), (Some(Usd::ZERO), spend.tokens()));
        }
    }
}

#[tokio::test]
async fn the_gateways_header_comes_first_then_the_usage_then_prices() {
    for (api, stream) in WAYS {
        for (header, stated, cost) in [
            ("2.5e-1", json!(0.5), 0.25),
            ("None", json!(0.5), 0.5),
            ("0.0", json!(0.5), 0.5),
            ("0.0", Value::Null, COST),
            ("-1", json!(-1), COST),
            ("NaN", Value::Null, COST),
        ] {
            let response = with_usage(api, stream, |usage| usage["cost"] = stated)
                .header("x-litellm-response-cost", header);
            let spend = reply(api, &[response], Some(PRICE)).await.spend;
            assert_eq!(spend.cost(), Some(cost.into()), "{api:?} {stream} {header}");
        }
    }
}

#[tokio::test]
async fn a_zero_in_the_header_of_a_stream_says_nothing() {
    for (api, stream) in WAYS {
        let response = with_usage(api, stream, |_| {}).header("x-litellm-response-cost", "0.0");
        assert_eq!(
            reply(api, &[response], None).await.spend.cost(),
            (!stream).then_some(Usd::ZERO)
        );
    }
}

#[tokio::test]
async fn a_reply_from_the_gateways_cache_is_marked_and_not_paid_again() {
    for (api, stream) in WAYS {
        let fresh = with_usage(api, stream, |usage| usage["cost"] = json!(0.5));
        let cached = reply(api, &[fresh.clone().header("x-litellm-cache-key", "1f")], None).await;
        assert_eq!((cached.replayed, cached.spend.cost()), (true, Some(Usd::ZERO)));
        assert!(!reply(api, &[fresh], None).await.replayed);
    }
}

#[tokio::test]
async fn reasoning_tokens_and_fees_that_are_reported_apart_are_added() {
    let response = with_usage(Api::OpenAi, false, |usage| {
        *usage = json!({
            "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115,
            "cost": 0.25, "is_byok": true, "cost_details": { "upstream_inference_cost": 5 },
        });
    });
    let spend = reply(Api::OpenAi, &[response], None).await.spend;
    assert_eq!((spend.usage.output, spend.cost()), (105, Some(5.25.into())));
}

#[tokio::test]
async fn a_stream_that_broke_is_charged_beside_the_retry_and_a_refusal_is_not() {
    for api in APIS {
        let broken = Response::stream(&api.says("Half a reply", &[]).events()[..8]);
        let spend =
            reply(api, &[broken.ending(Ending::Broken), api.done()], Some(PRICE)).await.spend;
        assert_eq!((spend.calls, spend.unpriced_calls, spend.known_cost), (2, 1, COST.into()));
        assert!(spend.estimated_cost > Usd::ZERO);

        let refused = Response::json(500, api.error("api_error", "Oops."));
        let spend = reply(api, &[refused, api.done()], Some(PRICE)).await.spend;
        assert_eq!((spend.calls, spend.cost()), (1, Some(COST.into())));
    }
}
