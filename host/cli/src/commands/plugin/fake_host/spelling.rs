//! Values of the contract in JSON. Serde's spelling can be read only with the types at hand. The marked one says what
//! it is: `{"$bytes": BASE64}`, `{"$big": DIGITS}` for 64 bits, `{"$tag": CASE, "$value": …}` for a variant or a
//! result, and `{"$enum": CASE}`. An SDK may send a number or an enum's case without its mark.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use wit_parser::{Function, Resolve, SourceMap, Type, TypeDefKind};

#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    Serde,
    Marked,
}

pub struct Contract(Resolve);

impl Contract {
    pub fn read() -> Result<Self> {
        let (mut sources, mut resolve) = (SourceMap::new(), Resolve::new());
        bulkhead_kit::contract().for_each(|(name, text)| sources.push_str(name, text));
        resolve.push_group(sources.parse().map_err(|(_, fault)| fault)?)?;
        Ok(Self(resolve))
    }

    pub fn arguments(&self, function: &str, arguments: &Value, wanted: Spelling) -> Result<Value> {
        let parameters = self.function(function)?.params.iter().enumerate();
        let respelled =
            parameters.map(|(index, parameter)| self.respell(Some(parameter.ty), &arguments[index], wanted));
        respelled.collect::<Option<_>>().with_context(|| format!("an argument of `{function}` has the wrong type"))
    }

    pub fn result(&self, function: &str, result: &Value, wanted: Spelling) -> Result<Value> {
        let respelled = self.respell(self.function(function)?.result, result, wanted);
        respelled.with_context(|| format!("the result of `{function}` has the wrong type"))
    }

    /// `name` is like `files.list_folder`.
    fn function(&self, name: &str) -> Result<&Function> {
        let spelled = name.replace('_', "-");
        let found = spelled.split_once('.').and_then(|(interface, function)| {
            let (_, interface) = self.0.interfaces.iter().find(|(_, one)| one.name.as_deref() == Some(interface))?;
            interface.functions.get(function)
        });
        found.with_context(|| format!("the contract has no function `{name}`"))
    }

    fn respell(&self, kind: Option<Type>, value: &Value, wanted: Spelling) -> Option<Value> {
        let is_marked = wanted == Spelling::Marked;
        let kind = match kind {
            None => return Some(Value::Null),
            Some(Type::U64 | Type::S64) if is_marked => return Some(json!({"$big": value.to_string()})),
            Some(Type::Id(id)) => &self.0.types[id].kind,
            Some(_) => return value["$big"].as_str().map_or(Some(value.clone()), |digits| digits.parse().ok()),
        };
        let inner = |kind: &Type, value: &Value| self.respell(Some(*kind), value, wanted);
        match kind {
            TypeDefKind::List(Type::U8) if is_marked => {
                Some(json!({"$bytes": BASE64_STANDARD.encode(serde_json::from_value::<Vec<u8>>(value.clone()).ok()?)}))
            }
            TypeDefKind::List(Type::U8) => Some(BASE64_STANDARD.decode(value["$bytes"].as_str()?).ok()?.into()),
            TypeDefKind::List(item) => value.as_array()?.iter().map(|one| inner(item, one)).collect(),
            TypeDefKind::Tuple(tuple) => {
                tuple.types.iter().zip(value.as_array()?).map(|(kind, one)| inner(kind, one)).collect()
            }
            TypeDefKind::Option(_) if value.is_null() => Some(Value::Null),
            TypeDefKind::Option(kind) | TypeDefKind::Type(kind) => inner(kind, value),
            TypeDefKind::Record(record) => {
                let fields = record.fields.iter().map(|field| (field.name.replace('-', "_"), field.ty));
                fields.map(|(name, kind)| inner(&kind, &value[&name]).map(|value| (name, value))).collect()
            }
            TypeDefKind::Enum(listed) => {
                let name = &listed.cases.iter().find(|case| *value == case.name || *value == in_rust(&case.name))?.name;
                Some(if is_marked { json!({"$enum": name}) } else { in_rust(name).into() })
            }
            TypeDefKind::Variant(variant) => {
                variant.cases.iter().find_map(|case| self.case(&case.name, case.ty, case.ty.is_none(), value, wanted))
            }
            TypeDefKind::Result(result) => {
                let mut cases = [("ok", result.ok), ("err", result.err)].into_iter();
                cases.find_map(|(name, kind)| self.case(name, kind, false, value, wanted))
            }
            _ => None,
        }
    }

    /// `None` if the value is another case. Serde gives a variant that `is_bare` by its name alone.
    fn case(&self, name: &str, kind: Option<Type>, is_bare: bool, value: &Value, wanted: Spelling) -> Option<Value> {
        let tag = in_rust(name);
        match wanted {
            Spelling::Marked => {
                let payload = value.get(&tag).or((*value == tag).then_some(&Value::Null))?;
                Some(json!({"$tag": name, "$value": self.respell(kind, payload, wanted)?}))
            }
            Spelling::Serde if value["$tag"] != name => None,
            Spelling::Serde if is_bare => Some(tag.into()),
            Spelling::Serde => Some(json!({tag: self.respell(kind, &value["$value"], wanted)?})),
        }
    }
}

/// `not-granted` is `NotGranted`.
fn in_rust(name: &str) -> String {
    name.split('-').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}
