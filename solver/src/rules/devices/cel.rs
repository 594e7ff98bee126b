//! Device selectors, evaluated as the scheduler's CEL environment does.

use std::collections::HashMap;
use std::sync::Arc;

use kube_cel::KubeCelExt;
use kube_cel::cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators};
use kube_cel::cel::objects::Key;
use kube_cel::cel::parser::Parser;
use kube_cel::cel::{Context, ExecutionError, IdedExpr, Value};
use rustc_hash::FxHashSet;

use crate::model::{Attribute, Device};

/// The API server refuses longer expressions.
const LONGEST: usize = 10 * 1024;
/// Loops within loops stand in for the API server's cost limit.
const DEEPEST_LOOP: u32 = 3;
/// The parser recurses once for each operator of the longest expression.
const STACK_BYTES: usize = 256 << 20;
const DOMAIN: &str = "@domain";

/// Runs `work` on a stack that any accepted expression fits. `None` if the CEL library panics.
pub(super) fn isolated<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok()?.join().ok()
    })
}

/// The attribute and capacity names that some expressions can read.
#[derive(Default)]
pub(super) struct Reads {
    names: FxHashSet<String>,
    /// An expression loops over names, counts them or computes one.
    anything: bool,
}

impl Reads {
    pub(super) fn includes(&self, name: &str) -> bool {
        self.anything || self.names.contains(name.rsplit('/').next().unwrap_or(name))
    }
}

pub(super) struct Program(IdedExpr);

impl Program {
    pub(super) fn compile(source: &str, reads: &mut Reads) -> Option<Self> {
        let source = Some(source).filter(|source| source.len() <= LONGEST)?;
        let mut tree = Parser::new().enable_optional_syntax(true).parse(source).ok()?;
        adapt(&mut tree, reads, 0)?;
        Some(Self(tree))
    }
}

/// Adds what Kubernetes has and the library lacks, and notes what is read.
fn adapt(tree: &mut IdedExpr, reads: &mut Reads, mut loops: u32) -> Option<()> {
    let children: Vec<&mut IdedExpr> = match &mut tree.expr {
        Expr::Literal(LiteralValue::String(text)) => {
            reads.names.insert(text.inner().to_owned());
            Vec::new()
        }
        Expr::Select(select) => {
            reads.names.insert(select.field.clone());
            reads.anything |= is_domains(&select.operand);
            vec![&mut select.operand]
        }
        Expr::Call(call) => {
            let mut call = std::mem::take(call);
            // The library's optional selection fails on a missing key, but its optional index does not.
            if call.func_name == operators::OPT_SELECT {
                call.func_name = operators::OPT_INDEX.into();
            }
            let is_index = [operators::INDEX, operators::OPT_INDEX].contains(&&*call.func_name);
            let has_fixed_key = matches!(call.args.last().map(|key| &key.expr), Some(Expr::Literal(_)));
            let seeks_computed_key =
                call.func_name == operators::IN && !matches!(call.args.last()?.expr, Expr::List(_));
            reads.anything |= call.func_name == "size" || seeks_computed_key || (is_index && !has_fixed_key);
            if call.func_name == operators::INDEX && call.args.first().is_some_and(is_domains) {
                call.func_name = DOMAIN.into();
            }
            // `lists.range` builds a list of any length.
            (call.func_name != "range").then_some(())?;
            for child in call.target.as_deref_mut().into_iter().chain(&mut call.args) {
                adapt(child, reads, loops)?;
            }
            tree.expr = expand_bind(&call).unwrap_or(Expr::Call(call));
            return Some(());
        }
        Expr::Comprehension(each) => {
            reads.anything = true;
            loops = Some(loops + 1).filter(|&loops| loops <= DEEPEST_LOOP)?;
            vec![&mut each.iter_range, &mut each.loop_step]
        }
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => (map.entries.iter_mut())
            .flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            })
            .collect(),
        _ => Vec::new(),
    };
    children.into_iter().try_for_each(|child| adapt(child, reads, loops))
}

/// `device.attributes` or `device.capacity`.
fn is_domains(tree: &IdedExpr) -> bool {
    matches!(&tree.expr, Expr::Select(select) if matches!(&*select.field, "attributes" | "capacity"))
}

/// `cel.bind(name, value, body)` is a loop over nothing whose accumulator is the name.
fn expand_bind(call: &CallExpr) -> Option<Expr> {
    let is_bind =
        call.func_name == "bind" && matches!(&call.target.as_ref()?.expr, Expr::Ident(it) if it == "cel");
    let ([name, value, body], true) = (&call.args[..], is_bind) else { return None };
    let Expr::Ident(variable) = &name.expr else { return None };
    Some(Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: IdedExpr { id: name.id, expr: Expr::List(Default::default()) },
        iter_var: "@unused".into(),
        iter_var2: None,
        accu_var: variable.clone(),
        accu_init: value.clone(),
        loop_cond: name.clone(),
        loop_step: name.clone(),
        result: body.clone(),
    })))
}

/// A domain that the device lacks is an empty map, not an error.
fn domain(domains: Value, name: Arc<String>) -> Result<Value, ExecutionError> {
    let Value::Map(domains) = domains else { return Err(ExecutionError::NoSuchOverload) };
    Ok(domains.map.get(&Key::String(name)).cloned().unwrap_or_else(|| HashMap::<String, Value>::new().into()))
}

/// Whether each program accepts each device; `None` where it fails.
pub(super) fn evaluate(programs: &[Option<Program>], devices: &[&Device]) -> Vec<Vec<Option<bool>>> {
    let mut root = Context::default().with_all();
    root.add_function(DOMAIN, domain);
    let verdicts = |device: &&Device| {
        let mut scope = root.new_inner_scope();
        scope.add_variable_from_value("device", value_of(device, &root));
        let verdict = |program: &Option<Program>| match scope.resolve(&program.as_ref()?.0) {
            Ok(Value::Bool(verdict)) => Some(verdict),
            _ => None,
        };
        programs.iter().map(verdict).collect()
    };
    devices.iter().map(verdicts).collect()
}

fn value_of(device: &Device, root: &Context) -> Value {
    let parse = |function: &str, text: &str| {
        let text = IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::String(text.to_owned().into())) };
        let call = CallExpr { func_name: function.into(), target: None, args: vec![text] };
        root.resolve(&IdedExpr { id: 0, expr: Expr::Call(call) }).unwrap_or(Value::Null)
    };
    let by_domain = |entries: Vec<(&str, Value)>| {
        let mut domains: HashMap<String, HashMap<String, Value>> = HashMap::new();
        for (name, value) in entries {
            let (domain, name) = name.split_once('/').unwrap_or((&device.id.driver, name));
            domains.entry(domain.into()).or_default().insert(name.into(), value);
        }
        Value::from(domains)
    };
    let attributes = device.attributes.iter().map(|(name, value)| match value {
        Attribute::Int(number) => (&**name, Value::Int(*number)),
        Attribute::Bool(flag) => (&**name, Value::Bool(*flag)),
        Attribute::String(text) => (&**name, Value::from(&**text)),
        Attribute::Version(text) => (&**name, parse("semver", text)),
    });
    let capacity = device.capacity.iter().map(|it| (&*it.name, parse("quantity", &it.quantity)));
    Value::from(HashMap::from([
        ("driver", Value::from(&*device.id.driver)),
        ("attributes", by_domain(attributes.collect())),
        ("capacity", by_domain(capacity.collect())),
    ]))
}
