//! The scripted model.

use proofmark_model::{Backend, Client, ErrorKind, Price, Request, Script, Settings};
use proofmark_record::{Block, Message, Usd};

use crate::provider::*;

const SCRIPT: &str = r#"
[[rule]]
system = "review"
reply = [{ text = "Approved." }]

[[rule]]
tools = false
reply = [{ text = "A plan." }]

[[rule]]
first = "(?i)fizz"
last = "FAILED"
reply = [{ text = "Oh." }]

[[rule]]
first = "(?i)fizz"
[[rule.reply]]
calls = [{ name = "bash", arguments = { command = """
ls
pwd""" } }, { name = "run_checks" }]
[[rule.reply]]
text = "Done."
calls = [{ name = "bash", arguments = '{"comm' }]
"#;

fn client(script: &str, price: Option<Price>) -> Client {
    let backend = Backend::Script(Script::parse(script).unwrap());
    Client::new(Settings { backend, price, ..Api::OpenAi.settings("") }).unwrap()
}

#[tokio::test]
async fn the_first_rule_whose_conditions_all_hold_answers() {
    let (client, tools) = (client(SCRIPT, None), tools());
    for (system, may_call_tools, first, last, answer) in [
        ("You review.", false, "Fizz", "FAILED", Ok("Approved.")),
        ("", false, "Fizz", "FAILED", Ok("A plan.")),
        ("", true, "Fizz", "1 FAILED", Ok("Oh.")),
        ("", true, "Buzz", "Fizz FAILED", Err(ErrorKind::Malformed)),
    ] {
        let messages = [user(first), result("a", last)];
        let request = Request { system, messages: &messages, tools: &tools, may_call_tools };
        let reply = client.complete(&request, &|_| {}).await;
        assert_eq!(reply.map(|reply| reply.text()).map_err(|e| e.kind), answer.map(String::from));
    }
}

#[tokio::test]
async fn replies_follow_the_turns_since_the_user_last_spoke() {
    let opening = |a, b| {
        [call(a, "bash", r#"{"command":"ls\npwd"}"#), call(b, "run_checks", "{}")]
            .map(Block::ToolCall)
    };
    let as_windows_saves_it = format!("\u{feff}{}", SCRIPT.replace('\n', "\r\n"));
    for script in [SCRIPT, &as_windows_saves_it] {
        let (client, mut messages) = (client(script, None), vec![user("Fizz")]);
        for expected in [
            opening("call00001", "call00002").into(),
            vec![text("Done."), Block::ToolCall(call("call00003", "bash", r#"{"comm"#))],
            vec![text("Done.")],
        ] {
            let reply = send(&client, &messages).await.unwrap();
            assert_eq!(reply.blocks, expected);
            assert_eq!(send(&client, &messages).await.unwrap(), reply);
            messages.extend([Message::Assistant(reply.blocks), result("any", "ok")]);
        }
        messages.push(user("Again."));
        assert_eq!(
            send(&client, &messages).await.unwrap().blocks,
            opening("call00004", "call00005")
        );
    }
}

#[tokio::test]
async fn a_script_costs_what_its_price_says() {
    let free = send(&client(SCRIPT, None), &[user("Fizz")]).await.unwrap().spend;
    assert!(free.usage.input > 0 && free.usage.output > 0);
    assert_eq!(free.cost(), Some(Usd::ZERO));

    let priced = send(&client(SCRIPT, Some(PRICE)), &[user("Fizz")]).await.unwrap().spend;
    let nanos = free.usage.input * 3_000 + free.usage.output * 15_000;
    assert_eq!(priced.cost(), Some(Usd::from_nanos(nanos as i64)));
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    for (script, line, words) in [
        ("[[rule]]\nfrist = 'a'\nreply = [{}]", 2, "frist"),
        ("[[rule]]\n[[rule.reply]]\n\ntxt = 'a'", 4, "txt"),
        ("[[rule]]\n[[rule.reply]]\ncalls = [{ name = 'a', args = {} }]", 3, "args"),
        ("[[rule]]\n[[rule.reply]]\ncalls = [{ name = 'a', arguments = 1 }]", 3, "a table"),
        ("[[rule]]\nreply = [{}]\nlast = '(a'", 3, "unclosed group"),
        ("[[rule]]\nreply = [{}]\n\n[[rule]]\nlast = 'a'", 4, "reply"),
        ("[[rule]]\nreply = []", 2, "at least one"),
        ("\r\n[[rule]\r\n", 2, "]"),
        ("", 1, "rule"),
    ] {
        let error = Script::parse(script).unwrap_err();
        assert!(error.line == Some(line) && error.message.contains(words), "{script:?}: {error}");
    }
}
