//! GitLab's REST API.

use serde_json::{Value, json};

use super::{Comment, Place, Reply, Request, State, TOKEN, diff};

const PROJECTS: [&str; 2] = ["42", "acme%2Fml%2Fmodels"];

pub fn answer(state: &mut State, request: &Request) -> Reply {
    if request.header("private-token") != Some(TOKEN) {
        return Reply::error(401, "401 Unauthorized");
    }
    if state.read_only && request.method != "GET" {
        return Reply::new(403, json!({"error": "insufficient_scope"}));
    }
    let route: Vec<&str> =
        request.path().strip_prefix("/api/v4/").unwrap_or("").split('/').collect();
    let result = match &route[..] {
        ["user"] => Ok(Reply::new(200, user(state, &state.login))),
        ["projects", project, "merge_requests", "7", rest @ ..] if PROJECTS.contains(project) => {
            merge_request(state, request, rest)
        }
        _ => Err(not_found()),
    };
    result.unwrap_or_else(|reply| reply)
}

fn merge_request(state: &mut State, request: &Request, route: &[&str]) -> Result<Reply, Reply> {
    match (request.method.as_str(), route) {
        ("GET", ["versions"]) => return Ok(versions(state)),
        ("GET", ["diffs"]) => return Ok(diffs(state, request)),
        ("GET", ["discussions"]) => return Ok(discussions(state, request)),
        ("POST", ["discussions"]) => {
            let place =
                request.body.get("position").map(|position| place(state, position)).transpose()?;
            let id = state.post(&body(request)?, place);
            return Ok(Reply::new(201, json!({"id": format!("d{id}")})));
        }
        ("PUT", ["discussions", thread]) => {
            let resolved = request.body["resolved"]
                .as_bool()
                .ok_or_else(|| Reply::error(400, "resolved is missing"))?;
            first_note(state, thread)?.resolved = resolved;
        }
        ("PUT", ["discussions", thread, "notes", id]) if thread[1..] == **id => {
            first_note(state, thread)?.body = body(request)?
        }
        ("DELETE", ["discussions", thread, "notes", id]) if thread[1..] == **id => {
            let id = first_note(state, thread)?.id;
            state.comments.retain(|comment| comment.id != id);
            return Ok(Reply::new(204, Value::Null));
        }
        _ => return Err(not_found()),
    }
    Ok(Reply::new(200, json!({})))
}

fn not_found() -> Reply {
    Reply::error(404, "404 Not found")
}

fn first_note<'a>(state: &'a mut State, thread: &str) -> Result<&'a mut Comment, Reply> {
    thread.strip_prefix('d').and_then(|id| state.comment(id)).ok_or_else(not_found)
}

fn user(state: &State, name: &str) -> Value {
    json!({"id": if name == state.login { 1 } else { 2 }, "username": name})
}

/// As GitLab stores it, once it has looked for quick actions.
fn body(request: &Request) -> Result<String, Reply> {
    let body = request.body["body"].as_str().unwrap_or("").replace('\r', "").trim_end().to_owned();
    if body.is_empty() || body.chars().count() > 1_000_000 {
        return Err(Reply::error(400, "the note is empty or too long"));
    }
    if body.lines().any(|line| line.starts_with("/close")) {
        return Err(Reply::error(400, "the note could run a quick action"));
    }
    Ok(body)
}

fn versions(state: &State) -> Reply {
    let status = if state.files().len() > state.max_files { "overflow" } else { "collected" };
    let version = |head: &str| json!({"head_commit_sha": head, "base_commit_sha": state.base, "start_commit_sha": state.base, "state": status});
    Reply::new(200, json!([version(&state.head), version(&"0".repeat(40))]))
}

fn diffs(state: &State, request: &Request) -> Reply {
    if request.number("per_page").is_some_and(|size| size > 30) {
        return Reply::error(500, "500 Internal Server Error");
    }
    let describe = |file: &diff::File| {
        json!({
            "old_path": file.old_path,
            "new_path": file.path,
            "diff": if state.withhold_diffs { "" } else { &file.patch },
            "too_large": state.withhold_diffs,
            "new_file": file.status == 'A',
            "renamed_file": file.status == 'R',
            "deleted_file": file.status == 'D',
        })
    };
    state.page(
        request,
        &state.files().iter().take(state.max_files).map(describe).collect::<Vec<_>>(),
        20,
    )
}

fn discussions(state: &State, request: &Request) -> Reply {
    let note = |comment: &Comment| {
        let position = |place: &Place| json!({"head_sha": place.commit, "new_path": place.path, "new_line": place.last});
        json!({
            "id": comment.id,
            "author": user(state, &comment.author),
            "body": comment.body,
            "system": false,
            "resolved": comment.resolved,
            "position": comment.place.as_ref().map(position),
        })
    };
    let thread = |first: &Comment| {
        let notes = state
            .comments
            .iter()
            .filter(|comment| comment.reply_to.unwrap_or(comment.id) == first.id);
        json!({"id": format!("d{}", first.id), "notes": notes.map(note).collect::<Vec<_>>()})
    };
    let threads: Vec<Value> =
        state.comments.iter().filter(|comment| comment.reply_to.is_none()).map(thread).collect();
    state.page(request, &threads, 20)
}

fn place(state: &State, position: &Value) -> Result<Place, Reply> {
    let commits =
        [("base_sha", &state.base), ("start_sha", &state.base), ("head_sha", &state.head)];
    if position["position_type"] != "text"
        || commits.iter().any(|(name, commit)| position[name] != **commit)
    {
        return Err(Reply::error(400, "position is incomplete"));
    }
    let is_file = |file: &diff::File| {
        position["new_path"] == file.path && position["old_path"] == file.old_path
    };
    let is_line = |(old, new): &(Option<usize>, usize)| {
        position["old_line"] == json!(old) && position["new_line"] == *new
    };
    let file = state
        .files()
        .into_iter()
        .take(state.max_files)
        .find(is_file)
        .filter(|_| !state.withhold_diffs);
    let found =
        file.and_then(|file| Some((file.hunks().concat().into_iter().find(is_line)?.1, file.path)));
    let (line, path) =
        found.ok_or_else(|| Reply::error(400, "line_code must be a valid line code"))?;
    Ok(Place { path, first: line, last: line, commit: state.head.clone() })
}
