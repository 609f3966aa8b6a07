//! Reads an error in any of the shapes that servers give it.

use serde_json::Value;

use super::{items, text};

/// What a server says went wrong.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Complaint {
    pub message: String,
    /// Its type, code and the like, separated by spaces.
    pub labels: String,
    /// The HTTP status that it names, which is all there is once a response has begun with 200.
    pub status: Option<u16>,
    /// The field of the request that it blames.
    pub param: String,
}

impl Complaint {
    /// Reads a body that is known to be an error, JSON or not.
    pub fn read(body: &str) -> Self {
        let json = body.trim_start().trim_start_matches("data:");
        let complaint = serde_json::from_str(json)
            .map(|body| Self::find(&body).unwrap_or_else(|| Self::of(&body)))
            .unwrap_or_default();
        if complaint.message.is_empty() {
            return Self { message: body.to_owned(), ..complaint };
        }
        complaint
    }

    /// The error in a body or an event, if it holds one.
    pub(super) fn find(body: &Value) -> Option<Self> {
        let is_error = |error: &&Value| match error {
            Value::Object(fields) => !fields.is_empty(),
            other => !text(other).is_empty(),
        };
        // Gemini wraps its errors in a list, and OpenRouter puts some inside the choice.
        let nested = [body, &body[0], &body["choices"][0]].map(|holder| &holder["error"]);
        let is_flat = body["object"] == "error" || body["type"] == "error";
        nested.into_iter().find(is_error).or(is_flat.then_some(body)).map(Self::of)
    }

    fn of(error: &Value) -> Self {
        let mut sentences: Vec<String> =
            [error, &error["message"], &error["detail"], &error["metadata"]["raw"]]
                .map(|sentence| text(sentence).to_owned())
                .into();
        // Servers that validate with pydantic list the faults.
        for fault in [error, &error["message"]].iter().flat_map(|error| items(&error["detail"])) {
            let place: Vec<_> = items(&fault["loc"]).iter().filter_map(Value::as_str).collect();
            sentences.push(format!("{}: {}", place.join("."), text(&fault["msg"])));
        }
        sentences.retain(|sentence| !sentence.is_empty());

        let quotas =
            items(&error["details"]).iter().flat_map(|detail| items(&detail["violations"]));
        let labels: Vec<_> =
            [&error["type"], &error["code"], &error["status"], &error["details"]["error_code"]]
                .into_iter()
                .chain(quotas.map(|quota| &quota["quotaId"]))
                .filter_map(Value::as_str)
                .collect();

        let status = [&error["code"], &error["status"]].into_iter().find_map(|code| {
            let number = code.as_u64().or_else(|| text(code).parse().ok())?;
            u16::try_from(number).ok().filter(|status| (400..600).contains(status))
        });
        Self {
            message: sentences.join("; "),
            labels: labels.join(" "),
            status,
            param: text(&error["param"]).to_owned(),
        }
    }
}
