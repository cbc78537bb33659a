//! The types of a device selector.

use std::fmt;

use crate::catalog::drivers::ValueType;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Not known here. It fits everything, so doubt never becomes a finding.
    Unknown,
    /// CEL's `dyn`. The API server rejects a selector whose result has this type.
    Dyn,
    /// An attribute. It fits everything for the API server; the driver decides its real type.
    Attribute(Option<ValueType>),
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    Null,
    Quantity,
    Semver,
    Device,
    List(Box<Type>),
    Map(Box<Type>, Box<Type>),
    Optional(Box<Type>),
}

impl Type {
    pub fn by_name(value: Type) -> Type {
        Type::Map(Box::new(Type::String), Box::new(value))
    }

    pub fn is_open(&self) -> bool {
        matches!(self, Type::Unknown | Type::Dyn | Type::Attribute(_))
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Type::Int | Type::Uint | Type::Double)
    }

    pub fn fits(&self, other: &Type) -> bool {
        match (self, other) {
            _ if self.is_open() || other.is_open() => true,
            (Type::List(a), Type::List(b)) | (Type::Optional(a), Type::Optional(b)) => a.fits(b),
            (Type::Map(a, x), Type::Map(b, y)) => a.fits(b) && x.fits(y),
            (Type::Null, nullable) | (nullable, Type::Null) => {
                matches!(
                    nullable,
                    Type::Null | Type::Quantity | Type::Semver | Type::Device | Type::Optional(_)
                )
            }
            _ => self == other,
        }
    }

    /// The type that the scheduler will see.
    pub fn at_run_time(&self) -> Type {
        match self {
            Type::Attribute(Some(ValueType::String)) => Type::String,
            Type::Attribute(Some(ValueType::Int)) => Type::Int,
            Type::Attribute(Some(ValueType::Ints)) => Type::List(Box::new(Type::Int)),
            Type::Attribute(Some(ValueType::Bool)) => Type::Bool,
            Type::Attribute(Some(ValueType::Version)) => Type::Semver,
            other => other.clone(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Type::Unknown => "a value",
            Type::Dyn => "a value of any type",
            Type::Attribute(_) => "an attribute",
            Type::Bool => "a bool",
            Type::Int => "an int",
            Type::Uint => "a uint",
            Type::Double => "a double",
            Type::String => "a string",
            Type::Bytes => "bytes",
            Type::Null => "null",
            Type::Quantity => "a quantity",
            Type::Semver => "a version",
            Type::Device => "the device",
            Type::List(_) => "a list",
            Type::Map(..) => "a map",
            Type::Optional(_) => "an optional",
        })
    }
}
