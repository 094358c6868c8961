//! Spells out what a `FROM` clause implies: the columns that `USING` merges, and what `*` stands for.
//!
//! DataFusion takes a merged column from one side, even where an outer join has made that NULL, and
//! has no columns that `*` leaves out.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, ExcludeSelectItem, Expr, Ident, JoinConstraint, JoinOperator, ObjectName,
    Select, SelectItem, SelectItemQualifiedWildcardKind, SetExpr, TableAlias, TableFactor,
    TableWithJoins, VisitMut, VisitorMut, WildcardAdditionalOptions,
};

use super::query::key_of;
use super::respell::column_name;
use super::spelling::call;
use crate::error::{Error, Result};

/// What is known of the relation with a name.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Shape;

#[derive(Clone, Default)]
pub struct Shape {
    /// In lower case, if they are known.
    pub columns: Option<Vec<String>>,
    /// Whether it is a table of facts, with system columns.
    pub is_table: bool,
}

impl Shape {
    pub fn of_query(query: &ast::Query, alias: Option<&TableAlias>) -> Self {
        let mut body = &*query.body;
        while let SetExpr::SetOperation { left, .. } = body {
            body = left;
        }
        let name = |item: &SelectItem| match item {
            SelectItem::ExprWithAlias { alias, .. } => Some(alias.value.clone()),
            SelectItem::UnnamedExpr(expr) => {
                Some(column_name(expr).map_or_else(|| expr.to_string(), |name| name.value.clone()))
            }
            _ => None,
        };
        let columns =
            body.as_select().and_then(|select| select.projection.iter().map(name).collect());
        Self { columns, is_table: false }.renamed(alias)
    }

    fn renamed(self, alias: Option<&TableAlias>) -> Self {
        match alias.filter(|alias| !alias.columns.is_empty()) {
            Some(alias) => Self {
                columns: Some(alias.columns.iter().map(|each| each.name.value.clone()).collect()),
                is_table: false,
            },
            None => self,
        }
    }

    fn has(&self, column: &str) -> bool {
        self.columns.iter().flatten().any(|each| each == column)
    }
}

#[derive(Default)]
pub struct FromClause {
    relations: Vec<Relation>,
    /// The name and value of each merged column.
    merged: Vec<(String, Expr)>,
}

struct Relation {
    name: Option<Ident>,
    shape: Shape,
    /// Its columns that are part of a merged one.
    merged: Vec<String>,
}

/// Which side of a join keeps the rows that match nothing.
#[derive(Clone, Copy, PartialEq)]
enum Kept {
    Neither,
    Left,
    Right,
    Both,
}

impl FromClause {
    /// Also turns each `USING` and `NATURAL` into `ON`.
    pub fn read(from: &mut [TableWithJoins], lookup: Lookup<'_>) -> Result<Self> {
        let mut whole = Self::default();
        for item in from {
            let mut left = Self::of(&mut item.relation, lookup)?;
            for join in &mut item.joins {
                left.join(Self::of(&mut join.relation, lookup)?, &mut join.join_operator)?;
            }
            whole.relations.extend(left.relations);
            whole.merged.extend(left.merged);
        }
        Ok(whole)
    }

    fn of(relation: &mut TableFactor, lookup: Lookup<'_>) -> Result<Self> {
        let (name, shape) = match relation {
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                return Self::read(std::slice::from_mut(table_with_joins), lookup);
            }
            TableFactor::Table { name, alias, args, .. } => {
                let own = name.0.last().and_then(|part| part.as_ident()).filter(|_| args.is_none());
                let shape = if args.is_none() { lookup(&key_of(name)) } else { Shape::default() };
                (
                    alias.as_ref().map(|alias| &alias.name).or(own).cloned(),
                    shape.renamed(alias.as_ref()),
                )
            }
            TableFactor::Derived { alias, subquery, .. } => {
                (alias.clone().map(|alias| alias.name), Shape::of_query(subquery, alias.as_ref()))
            }
            TableFactor::NestedJoin { alias, .. } => {
                (alias.clone().map(|alias| alias.name), Shape::default())
            }
            _ => (None, Shape::default()),
        };
        Ok(Self {
            relations: vec![Relation { name, shape, merged: Vec::new() }],
            merged: Vec::new(),
        })
    }

    /// Whether a `*` among `items` already stands for this column, or for one with its name.
    pub fn repeats(&self, items: &[SelectItem], column: &str, is_alias: bool) -> bool {
        items.iter().any(|item| match item {
            SelectItem::Wildcard(options) if !options.to_string().contains(column) => {
                !is_alias || self.relations.iter().any(|each| each.shape.has(column))
            }
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(name),
                options,
            ) if !options.to_string().contains(column) => {
                self.named(name).is_some_and(|relation| relation.shape.has(column))
            }
            _ => false,
        })
    }

    fn named(&self, name: &ObjectName) -> Option<&Relation> {
        self.relations
            .iter()
            .find(|each| each.name.as_ref().is_some_and(|each| each.value == key_of(name)))
    }

    fn join(&mut self, mut right: Self, operator: &mut JoinOperator) -> Result<()> {
        let (kept, constraint) = match operator {
            JoinOperator::Join(on) | JoinOperator::Inner(on) | JoinOperator::CrossJoin(on) => {
                (Kept::Neither, on)
            }
            JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (Kept::Left, on),
            JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (Kept::Right, on),
            JoinOperator::FullOuter(on) => (Kept::Both, on),
            JoinOperator::RightSemi(_) | JoinOperator::RightAnti(_) => {
                *self = right;
                return Ok(());
            }
            _ => return Ok(()),
        };
        let names = match constraint {
            JoinConstraint::Using(names) => Some(names.iter().map(key_of).collect()),
            JoinConstraint::Natural => {
                self.columns().zip(right.columns()).map(|(mut ours, theirs)| {
                    ours.retain(|name| theirs.contains(name));
                    ours
                })
            }
            JoinConstraint::On(condition) => {
                self.spell_out(condition);
                Some(Vec::new())
            }
            JoinConstraint::None => Some(Vec::new()),
        };
        let is_plain = |names: &Vec<String>| {
            names.iter().all(|name| self.value(name).is_some() && right.value(name).is_some())
        };
        let names = match names.filter(is_plain) {
            Some(names) => names,
            None if kept == Kept::Neither => Vec::new(),
            None => {
                return Err(Error::invalid(
                    "this outer join needs ON, since it is not plain which table has each column",
                ));
            }
        };
        let (mut conditions, mut merged) = (Vec::new(), Vec::new());
        for name in names {
            let (Some(ours), Some(theirs)) = (self.take(&name), right.take(&name)) else {
                continue;
            };
            conditions.push(binary(ours.clone(), BinaryOperator::Eq, theirs.clone()));
            merged.push((
                name,
                match kept {
                    Kept::Neither | Kept::Left => ours,
                    Kept::Right => theirs,
                    Kept::Both => call("coalesce".into(), [ours, theirs]),
                },
            ));
        }
        if let Some(condition) =
            conditions.into_iter().reduce(|a, b| binary(a, BinaryOperator::And, b))
        {
            *constraint = JoinConstraint::On(condition);
        }
        self.relations.extend(right.relations);
        self.merged = [merged, std::mem::take(&mut self.merged), right.merged].concat();
        Ok(())
    }

    /// None unless they are all known.
    fn columns(&self) -> Option<Vec<String>> {
        let mut names: Vec<_> = self.merged.iter().map(|(name, _)| name.clone()).collect();
        for relation in &self.relations {
            let own = relation.shape.columns.clone()?.into_iter();
            names.extend(own.filter(|name| !relation.merged.contains(name)));
        }
        Some(names)
    }

    /// The one relation that is known to have this column, or else the one that might.
    fn owner(&self, column: &str) -> Option<usize> {
        let only = |is_it: &dyn Fn(&Relation) -> bool| {
            let found: Vec<_> =
                (0..self.relations.len()).filter(|&at| is_it(&self.relations[at])).collect();
            (found.len() == 1).then(|| found[0])
        };
        let has_it = |relation: &Relation| relation.shape.has(column);
        only(&has_it)
            .or_else(|| only(&|relation| relation.shape.columns.is_none()))
            .or_else(|| only(&|_| true))
    }

    fn value(&self, column: &str) -> Option<Expr> {
        let merged =
            self.merged.iter().find(|(name, _)| name == column).map(|(_, value)| value.clone());
        merged.or_else(|| {
            Some(Expr::CompoundIdentifier(vec![
                self.relations[self.owner(column)?].name.clone()?,
                quoted(column),
            ]))
        })
    }

    /// The column's value, which from now on is part of a merged one.
    fn take(&mut self, column: &str) -> Option<Expr> {
        let value = self.value(column)?;
        match self.merged.iter().position(|(name, _)| name == column) {
            Some(at) => _ = self.merged.remove(at),
            None => self
                .owner(column)
                .into_iter()
                .for_each(|at| self.relations[at].merged.push(column.into())),
        }
        Some(value)
    }

    /// Puts its value in place of each merged column's name, outside subqueries.
    pub fn spell_out(&self, part: &mut impl VisitMut) {
        if !self.merged.is_empty() {
            _ = part.visit(&mut Merged { columns: &self.merged, depth: 0 });
        }
    }

    /// Rewrites the rest of its `SELECT`. `hidden` are the system columns that tables have here.
    pub fn apply(&self, select: &mut Select, hidden: &[&str]) -> Result<()> {
        for item in std::mem::take(&mut select.projection) {
            let mut item = match item {
                SelectItem::UnnamedExpr(Expr::Identifier(name))
                    if self.merged.iter().any(|(each, _)| *each == name.value) =>
                {
                    SelectItem::ExprWithAlias {
                        expr: Expr::Identifier(name.clone()),
                        alias: quoted(&name.value),
                    }
                }
                SelectItem::Wildcard(options) => {
                    select.projection.extend(self.everything(options, hidden)?);
                    continue;
                }
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    options,
                ) => {
                    let hidden = if self.named(&name).is_some_and(|each| each.shape.is_table) {
                        hidden
                    } else {
                        &[]
                    };
                    SelectItem::QualifiedWildcard(
                        SelectItemQualifiedWildcardKind::ObjectName(name),
                        excluding(options, hidden),
                    )
                }
                other => other,
            };
            self.spell_out(&mut item);
            select.projection.push(item);
        }
        self.spell_out(&mut select.selection);
        self.spell_out(&mut select.group_by);
        self.spell_out(&mut select.having);
        self.spell_out(&mut select.qualify);
        self.spell_out(&mut select.named_window);
        self.spell_out(&mut select.distinct);
        Ok(())
    }

    fn everything(
        &self,
        options: WildcardAdditionalOptions,
        hidden: &[&str],
    ) -> Result<Vec<SelectItem>> {
        let left_out = |relation: &Relation| {
            let hidden =
                hidden.iter().filter(|_| relation.shape.is_table).map(|name| (*name).to_owned());
            hidden
                .filter(|name| !relation.merged.contains(name))
                .chain(relation.merged.clone())
                .collect::<Vec<_>>()
        };
        match &self.relations[..] {
            [only] => return Ok(vec![SelectItem::Wildcard(excluding(options, &left_out(only)))]),
            all if all.iter().all(|each| left_out(each).is_empty()) => {
                return Ok(vec![SelectItem::Wildcard(options)]);
            }
            _ => {}
        }
        let merged = self.merged.iter().map(|(name, value)| {
            Ok(SelectItem::ExprWithAlias { expr: value.clone(), alias: quoted(name) })
        });
        let own = self.relations.iter().map(|relation| {
            let name = relation.name.clone().filter(|_| options.to_string().is_empty());
            let name = name.ok_or_else(|| Error::invalid("over this join, * needs a name for each subquery, and takes no EXCLUDE; or write table.*"))?;
            Ok(SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name.into()), excluding(options.clone(), &left_out(relation))))
        });
        merged.chain(own).collect()
    }
}

struct Merged<'a> {
    columns: &'a [(String, Expr)],
    depth: usize,
}

impl VisitorMut for Merged<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let (Expr::Identifier(name), 0) = (&*expr, self.depth)
            && let Some((_, value)) = self.columns.iter().find(|(each, _)| *each == name.value)
        {
            *expr = value.clone();
        }
        ControlFlow::Continue(())
    }
}

fn excluding(
    mut options: WildcardAdditionalOptions,
    columns: &[impl AsRef<str>],
) -> WildcardAdditionalOptions {
    let mut excluded = match options.opt_exclude.take() {
        Some(ExcludeSelectItem::Single(name)) => vec![name],
        Some(ExcludeSelectItem::Multiple(names)) => names,
        None => Vec::new(),
    };
    excluded.extend(columns.iter().map(|name| ObjectName::from(quoted(name.as_ref()))));
    options.opt_exclude = (!excluded.is_empty()).then_some(ExcludeSelectItem::Multiple(excluded));
    options
}

fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: left.into(), op, right: right.into() }
}

fn quoted(name: &str) -> Ident {
    Ident::with_quote('"', name)
}
