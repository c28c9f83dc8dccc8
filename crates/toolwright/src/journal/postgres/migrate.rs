//! Finds the journal's tables, and creates or upgrades them only if it must, so that using them takes no privilege.

use tokio_postgres::error::SqlState;

use super::connection::Connection;
use super::error::Error;
use crate::journal::driver::Statement;
use crate::journal::format;
use crate::text::quote;

/// Every release takes this lock. It ends with the transaction, so a pooler cannot hand it to another client.
const LOCK: &str = "SELECT pg_advisory_xact_lock(8390880555296207209)";

/// The schemas of the search path, in order. It reads the catalogue itself because a look-up by name may be answered
/// from a cache, which misses the tables that another process made while this one waited for the lock.
const SEARCH_PATH: &str = "SELECT path.name::text, has_schema_privilege(space.oid, 'CREATE') AS may_create,
        EXISTS (SELECT FROM pg_class WHERE relnamespace = space.oid AND relname = 'toolwright_format') AS has_journal
    FROM unnest(current_schemas(false)) WITH ORDINALITY AS path (name, place)
    JOIN pg_namespace AS space ON space.nspname = path.name ORDER BY path.place";

/// Until the transaction ends, names mean the tables of one schema, and new tables go there.
const ENTER_SCHEMA: &str = "SELECT set_config('search_path', quote_ident($1), true)";

struct Schema {
    name: String,
    may_create: bool,
    has_journal: bool,
}

pub(super) async fn migrate(connection: &Connection) -> Result<(), Error> {
    connection.begin().await?;
    let schema = find_schema(connection).await?;
    let found = read_version(connection, &schema).await?;
    connection.commit().await?;
    if format::migrations_after(found).map_err(Error::NewerFormat)?.is_empty() {
        return Ok(());
    }
    upgrade(connection).await.map_err(|error| {
        if found == 0 {
            let remedy = "Open the journal once as a role that may create tables there";
            return with_advice(error, &schema, "have to be created", remedy);
        }
        let need = format!("have to be upgraded from format {found} to {}", format::CURRENT);
        with_advice(error, &schema, &need, "Open the journal once as their owner")
    })
}

async fn upgrade(connection: &Connection) -> Result<(), Error> {
    connection.begin().await?;
    connection.execute_script(LOCK).await?;
    // Another process may have done the work by now.
    let schema = find_schema(connection).await?;
    connection.execute(&Statement::new(ENTER_SCHEMA).text(&schema.name)).await?;
    let found = read_version(connection, &schema).await?;
    if !schema.has_journal {
        connection.execute_script(format::CREATE_TABLE).await?;
    }
    for migration in format::migrations_after(found).map_err(Error::NewerFormat)? {
        connection.execute_script(migration.sql).await?;
        connection.execute(&Statement::new(format::ADD_VERSION).integer(migration.version)).await?;
    }
    connection.commit().await
}

async fn find_schema(connection: &Connection) -> Result<Schema, Error> {
    let mut search_path = Vec::new();
    for row in connection.query(&Statement::new(SEARCH_PATH)).await? {
        search_path.push(Schema {
            name: row.try_get("name")?,
            may_create: row.try_get("may_create")?,
            has_journal: row.try_get("has_journal")?,
        });
    }
    choose_schema(search_path).ok_or_else(|| {
        Error::new("no schema on the role's search_path exists and may be used. Create one, and grant USAGE on it")
    })
}

/// A role that may create tables in the first schema keeps its journal there, so that `tenant, public` does not share
/// the journal in `public`. Any other role uses the first journal on its path.
fn choose_schema(search_path: Vec<Schema>) -> Option<Schema> {
    let mut schemas = search_path.into_iter();
    let first = schemas.next()?;
    if first.has_journal || first.may_create {
        return Some(first);
    }
    Some(schemas.find(|schema| schema.has_journal).unwrap_or(first))
}

async fn read_version(connection: &Connection, schema: &Schema) -> Result<i64, Error> {
    if !schema.has_journal {
        return Ok(0);
    }
    match connection.query_one(&Statement::new(format::READ_VERSION)).await {
        Ok(row) => Ok(row.try_get(0)?),
        Err(error) => Err(with_advice(error, schema, "cannot be read", "Connect as their owner")),
    }
}

/// Says what to do about a missing privilege. Any other error is left as it is.
fn with_advice(error: Error, schema: &Schema, trouble: &str, remedy: &str) -> Error {
    if error.code() != Some(&SqlState::INSUFFICIENT_PRIVILEGE) {
        return error;
    }
    Error::new(format!(
        "its tables in the schema {} {trouble}: {error}. {remedy}, and grant this role SELECT, INSERT, UPDATE and \
         DELETE on toolwright_format, toolwright_calls and toolwright_steps",
        quote(&schema.name)
    ))
}
