//! The extended protocol: a statement is prepared, bound to values as a portal, then executed.

use std::sync::Arc;

use datafusion_postgres::pgwire::api::Type as WireType;
use datafusion_postgres::pgwire::messages::PgWireBackendMessage as Reply;
use datafusion_postgres::pgwire::messages::data::{NoData, ParameterDescription};
use datafusion_postgres::pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete,
    PortalSuspended, TARGET_TYPE_BYTE_STATEMENT,
};
use datafusion_postgres::pgwire::messages::response::EmptyQueryResponse;
use foldhash::HashMap;

use super::connection::Connection;
use super::failure::{
    Failure, INVALID_CURSOR_NAME, INVALID_SQL_STATEMENT_NAME, Result, SYNTAX_ERROR,
};
use super::params;
use super::rows::Rows;
use super::session::Outcome;
use super::statement::{Kind, Statement};
use super::types::{self, Formats};
use crate::error::quoted;
use crate::schema::Type;
use crate::sql::Param;

/// Statements and portals by name. One of each may have no name.
#[derive(Default)]
pub struct Prepared {
    statements: HashMap<Option<String>, Parsed>,
    portals: HashMap<Option<String>, Portal>,
}

struct Parsed {
    statement: Arc<Statement>,
    /// None where neither the client nor a look at the statement has given one.
    param_types: Vec<Option<WireType>>,
    /// The types that the client was told of. It reads every later answer by them.
    promised: Option<Vec<Type>>,
}

enum Portal {
    Bound(Call),
    Open(Rows),
    Done(String),
}

struct Call {
    statement: Arc<Statement>,
    params: Vec<Param>,
    formats: Formats,
    promised: Option<Vec<Type>>,
}

impl Prepared {
    pub fn close_portals(&mut self) {
        self.portals.clear();
    }

    /// Forgets one statement, or all that have a name.
    pub fn deallocate(&mut self, name: Option<&str>) {
        let is_meant = |each: &str| name.is_none_or(|name| name == each);
        self.statements.retain(|each, _| !each.as_deref().is_some_and(is_meant));
    }

    fn statement(&mut self, name: &Option<String>) -> Result<&mut Parsed> {
        let missing = || missing(INVALID_SQL_STATEMENT_NAME, "prepared statement", name);
        self.statements.get_mut(name).ok_or_else(missing)
    }

    fn take_portal(&mut self, name: &Option<String>) -> Result<Portal> {
        self.portals.remove(name).ok_or_else(|| missing(INVALID_CURSOR_NAME, "portal", name))
    }
}

impl Connection {
    pub fn parse(&mut self, Parse { name, query, type_oids, .. }: Parse) -> Result<()> {
        let mut statements = Statement::split(&query)?;
        if statements.len() > 1 {
            return Err(Failure::new(SYNTAX_ERROR, "a prepared statement is one statement"));
        }
        let statement = Arc::new(statements.pop().unwrap_or_default());
        let declared = type_oids.into_iter().map(WireType::from_oid);
        let param_types = declared.map(|ty| ty.filter(|ty| *ty != WireType::UNKNOWN)).collect();
        self.prepared.statements.insert(name, Parsed { statement, param_types, promised: None });
        self.socket.send(Reply::ParseComplete(ParseComplete::new()));
        Ok(())
    }

    pub async fn bind(&mut self, bind: Bind) -> Result<()> {
        let parsed = self.prepared.statement(&bind.statement_name)?;
        let formats = Formats::new(bind.parameter_format_codes);
        formats.check(bind.parameters.len())?;
        // Text can do without a type, which takes planning to find.
        let needs_type = |(at, value): (usize, &Option<_>)| {
            value.is_some() && formats.is_binary(at) && parsed.param_type(at).is_none()
        };
        if bind.parameters.iter().enumerate().any(needs_type) {
            parsed.infer_params(&self.session.signature(&parsed.statement).await?.params);
        }
        let read = |(at, value): (usize, &Option<bytes::Bytes>)| {
            let param =
                params::read(value.as_deref(), parsed.param_type(at), formats.is_binary(at));
            param.map_err(|error| error.within(format_args!("parameter ${}", at + 1)))
        };
        let call = Call {
            params: bind.parameters.iter().enumerate().map(read).collect::<crate::Result<_>>()?,
            statement: parsed.statement.clone(),
            formats: Formats::new(bind.result_column_format_codes),
            promised: parsed.promised.clone(),
        };
        self.prepared.portals.insert(bind.portal_name, Portal::Bound(call));
        self.socket.send(Reply::BindComplete(BindComplete::new()));
        Ok(())
    }

    pub async fn describe(&mut self, Describe { target_type, name, .. }: Describe) -> Result<()> {
        let description = match target_type {
            TARGET_TYPE_BYTE_STATEMENT => self.describe_statement(&name).await?,
            _ => self.describe_portal(name).await?,
        };
        self.socket.send(description.unwrap_or(Reply::NoData(NoData::new())));
        Ok(())
    }

    async fn describe_statement(&mut self, name: &Option<String>) -> Result<Option<Reply>> {
        let parsed = self.prepared.statement(name)?;
        let signature = self.session.signature(&parsed.statement).await?;
        parsed.infer_params(&signature.params);
        let oids = parsed.param_types.iter().map(|ty| ty.as_ref().unwrap_or(&WireType::TEXT).oid());
        self.socket.send(Reply::ParameterDescription(ParameterDescription::new(oids.collect())));
        let Some(columns) = signature.columns else { return Ok(None) };
        parsed.promised = Some(columns.iter().map(|(_, ty)| *ty).collect());
        let headings = columns.iter().map(|(name, ty)| (name.as_str(), *ty));
        Ok(Some(types::description(headings, &Formats::default())))
    }

    /// A query is run here, so that what is described is the very answer that will be sent.
    async fn describe_portal(&mut self, name: Option<String>) -> Result<Option<Reply>> {
        let portal = match self.prepared.take_portal(&name)? {
            Portal::Bound(call) if call.statement.gives_rows() => self.start(call).await?,
            other => other,
        };
        let description =
            if let Portal::Open(rows) = &portal { Some(rows.description()) } else { None };
        self.prepared.portals.insert(name, portal);
        Ok(description)
    }

    pub async fn execute(&mut self, Execute { name, max_rows, .. }: Execute) -> Result<()> {
        let mut portal = match self.prepared.take_portal(&name)? {
            Portal::Bound(call) if !matches!(call.statement.kind, Kind::Empty) => {
                self.start(call).await?
            }
            other => other,
        };
        match &mut portal {
            Portal::Bound(_) => {
                self.socket.send(Reply::EmptyQueryResponse(EmptyQueryResponse::new()))
            }
            Portal::Done(tag) => self.complete(tag.clone()),
            Portal::Open(rows) => {
                let limit = usize::try_from(max_rows).ok().filter(|&limit| limit > 0);
                let sent = self.send_rows(rows, limit.unwrap_or(usize::MAX)).await?;
                match rows.remaining() {
                    0 => self.complete(format!("SELECT {sent}")),
                    _ => self.socket.send(Reply::PortalSuspended(PortalSuspended::new())),
                }
            }
        }
        self.prepared.portals.insert(name, portal);
        self.socket.flush_if_full().await
    }

    pub fn close(&mut self, Close { target_type, name, .. }: Close) -> Result<()> {
        match target_type {
            TARGET_TYPE_BYTE_STATEMENT => _ = self.prepared.statements.remove(&name),
            _ => _ = self.prepared.portals.remove(&name),
        }
        self.socket.send(Reply::CloseComplete(CloseComplete::new()));
        Ok(())
    }

    async fn start(
        &mut self,
        Call { statement, params, formats, promised }: Call,
    ) -> Result<Portal> {
        let columns = match (self.run(&statement, params).await?, promised) {
            (Outcome::Done(tag), _) => return Ok(Portal::Done(tag)),
            (Outcome::Columns(columns), Some(promised)) => types::conform(columns, &promised)?,
            (Outcome::Columns(columns), None) => columns,
        };
        Ok(Portal::Open(Rows::new(columns, formats)?))
    }
}

impl Parsed {
    fn param_type(&self, at: usize) -> Option<&WireType> {
        self.param_types.get(at)?.as_ref()
    }

    fn infer_params(&mut self, inferred: &[Option<Type>]) {
        self.param_types.resize(self.param_types.len().max(inferred.len()), None);
        for (known, inferred) in self.param_types.iter_mut().zip(inferred) {
            known.get_or_insert(types::on_wire(inferred.unwrap_or(Type::Text)));
        }
    }
}

fn missing(code: &'static str, what: &str, name: &Option<String>) -> Failure {
    Failure::new(
        code,
        format!("there is no {what} {}", quoted(name.as_deref().unwrap_or_default())),
    )
}
