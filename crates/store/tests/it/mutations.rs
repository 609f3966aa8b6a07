//! Any single change to a cell, a row or a blob's file is found.

use std::{fs, path::Path};

use fastrand::Rng;
use proofmark_store::Store;
use sqlx::{AssertSqlSafe, Connection, Row, SqliteConnection, sqlite::SqliteRow};

use crate::{
    fixtures::*,
    transfer::{merge, pack, without_answers},
};

async fn query(connection: &mut SqliteConnection, sql: String) -> Vec<SqliteRow> {
    sqlx::query(AssertSqlSafe(sql)).persistent(false).fetch_all(connection).await.unwrap()
}

async fn names(connection: &mut SqliteConnection, sql: String) -> Vec<String> {
    query(connection, sql).await.iter().map(|row| row.get(0)).collect()
}

fn flip_a_bit(bytes: &mut [u8], rng: &mut Rng) {
    let at = rng.usize(..bytes.len());
    bytes[at] ^= 1 << rng.u8(..8);
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// SQL for a value that differs from the one in `row`'s first column.
fn other_value(row: &SqliteRow, kind: &str, nullable: bool, rng: &mut Rng) -> String {
    let Some(mut bytes) = row.get_unchecked::<Option<Vec<u8>>, _>(0) else {
        return format!("CAST('{}' AS {kind})", rng.choice(["0", "1"]).unwrap());
    };
    if nullable && rng.u8(..4) == 0 {
        return "NULL".into();
    }
    if kind == "INTEGER" {
        let step = rng.choice([1, -1, 1000, -1000, 1 << 62]).unwrap();
        return (row.get::<i64, _>(0) + step).to_string();
    }
    match rng.u8(..5) {
        _ if bytes.is_empty() => bytes.push(b'0'),
        0 => bytes.push(b' '),
        1 => bytes.truncate(rng.usize(..bytes.len())),
        2 if bytes.iter().any(u8::is_ascii_lowercase) => bytes.make_ascii_uppercase(),
        _ => flip_a_bit(&mut bytes, rng),
    }
    format!("CAST(x'{}' AS {kind})", hex(&bytes))
}

/// For every row: its removal, a copy of it under another key, one cell overwritten with
/// another row's, and a change to each of its cells.
async fn mutations(connection: &mut SqliteConnection, table: &str, rng: &mut Rng) -> Vec<String> {
    let columns = query(connection, format!("SELECT * FROM pragma_table_info('{table}')")).await;
    let rows = names(connection, format!("SELECT CAST(rowid AS TEXT) FROM {table}")).await;
    let mut all = Vec::new();
    for row in &rows {
        all.push(format!("DELETE FROM {table} WHERE rowid = {row}"));
        for column in &columns {
            let (name, kind): (&str, &str) = (column.get("name"), column.get("type"));
            let cell =
                query(connection, format!("SELECT {name} FROM {table} WHERE rowid = {row}")).await;
            let value = other_value(&cell[0], kind, !column.get::<bool, _>("notnull"), rng);
            all.push(format!("UPDATE {table} SET {name} = {value} WHERE rowid = {row}"));
            if column.get::<i64, _>("pk") > 0 {
                let cells = columns.iter().map(|each| {
                    if each.get::<&str, _>("name") == name { &*value } else { each.get("name") }
                });
                let cells = cells.collect::<Vec<_>>().join(", ");
                all.push(format!(
                    "INSERT INTO {table} SELECT {cells} FROM {table} WHERE rowid = {row}"
                ));
            }
        }
        let (name, other) = (
            columns[rng.usize(..columns.len())].get::<&str, _>("name"),
            rng.choice(&rows).unwrap(),
        );
        let theirs = format!("(SELECT {name} FROM {table} WHERE rowid = {other})");
        all.push(format!(
            "UPDATE {table} SET {name} = {theirs} WHERE rowid = {row} AND {name} IS NOT {theirs}"
        ));
    }
    all
}

async fn populated() -> (tempfile::TempDir, Store) {
    let (dir, store) = fresh().await;
    populate(&store).await;
    (dir, store)
}

#[tokio::test]
async fn any_change_to_a_cell_or_a_row_is_found() {
    let ((dir, store), (_other, elsewhere)) = (populated().await, fresh().await);
    let merged = add_run(&elsewhere, "m", 1, &blobs([&b"withheld"[..]])).await;
    elsewhere.log(&merged[0].id).await.unwrap().append(saying(&["merged"])).await.unwrap();
    merge(&store, &[&pack(&elsewhere, "m", &without_answers()).await]).await.unwrap();
    let mut rng = Rng::with_seed(1);
    let mut connection = connect(dir.path()).await;
    let mut tried = 0;
    for table in
        names(&mut connection, "SELECT name FROM sqlite_schema WHERE type = 'table'".into()).await
    {
        let backup = format!(
            "DROP TABLE IF EXISTS temp.kept; CREATE TEMP TABLE kept AS SELECT * FROM {table}"
        );
        let restore =
            format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM kept ORDER BY rowid");
        query(&mut connection, format!("{backup}; {restore}")).await;
        for mutation in mutations(&mut connection, &table, &mut rng).await {
            // The database itself refuses some, such as a key that is taken.
            let applied = sqlx::raw_sql(AssertSqlSafe(&*mutation)).execute(&mut connection).await;
            if applied.is_ok_and(|applied| applied.rows_affected() == 1) {
                assert!(!findings(&store).await.is_empty(), "not found: {mutation}");
                query(&mut connection, restore.clone()).await;
                tried += 1;
            }
        }
        assert_intact(&store).await;
    }
    assert!(tried > 350, "only {tried} changes were applied");
    connection.close().await.unwrap();
}

#[tokio::test]
async fn two_events_that_change_places_are_found() {
    let (dir, store) = populated().await;
    for (one, other) in (1..=6).flat_map(|one| (1..one).map(move |other| (one, other))) {
        let swap = [(one, 0), (other, one), (0, other)].map(|(from, to)| {
            format!("UPDATE events SET seq = {to} WHERE trial = 'a.2' AND seq = {from};")
        });
        tamper(dir.path(), &swap.concat()).await;
        assert!(!findings(&store).await.is_empty(), "{one} and {other}");
        tamper(dir.path(), &swap.concat()).await;
    }
    assert_intact(&store).await;
}

async fn assert_named(store: &Store, file: &Path) {
    let (findings, name) = (findings(store).await, file.file_name().unwrap().to_str().unwrap());
    assert!(findings.len() == 1 && findings[0].contains(name), "{findings:?}");
}

#[tokio::test]
async fn any_change_to_a_blobs_file_is_found() {
    let (dir, store) = populated().await;
    let mut rng = Rng::with_seed(1);
    for file in files(&dir.path().join("blobs")) {
        let original = fs::read(&file).unwrap();
        let mut versions =
            vec![Vec::new(), original[..rng.usize(..original.len())].to_vec(), original.repeat(2)];
        // Each byte of the headers, where a change may leave the content as it was, and some others.
        for at in (0..28).chain([original.len() - 1, rng.usize(..original.len())]) {
            let mut version = original.clone();
            flip_a_bit(&mut version[at..=at], &mut rng);
            versions.push(version);
        }
        for version in versions {
            fs::write(&file, version).unwrap();
            assert_named(&store, &file).await;
        }
        fs::remove_file(&file).unwrap();
        assert_named(&store, &file).await;
        fs::write(&file, &original).unwrap();

        let name = file.file_name().unwrap().to_str().unwrap();
        for added in [file.with_file_name("notes.txt"), file.with_file_name(name[..2].repeat(32))] {
            fs::write(&added, &original).unwrap();
            assert_named(&store, &added).await;
            fs::remove_file(added).unwrap();
        }
    }
    assert_intact(&store).await;
}
