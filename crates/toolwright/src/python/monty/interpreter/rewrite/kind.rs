//! What the text of an expression shows of its value. Where that is enough, the expression needs no helper.

use ruff_python_ast::{Expr, ExprBinOp, ExprCall, Number, Operator, UnaryOp};

use super::facts::Facts;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Bool,
    Int,
    /// An int or a float.
    Number,
    Text,
    List,
    Set,
    Duration,
    Iterator,
    /// Anything but a set or an iterator.
    Plain,
    Unknown,
}

impl Kind {
    pub(super) fn is_numeric(self) -> bool {
        matches!(self, Self::Int | Self::Number)
    }

    pub(super) fn may_be_set(self) -> bool {
        matches!(self, Self::Set | Self::Unknown)
    }

    pub(super) fn may_be_iterator(self) -> bool {
        matches!(self, Self::Iterator | Self::Unknown)
    }

    /// The kind of a value that may be either.
    pub(super) fn or(self, other: Self) -> Self {
        if self == other {
            self
        } else if self.is_numeric() && other.is_numeric() {
            Self::Number
        } else if [self, other].iter().any(|kind| kind.may_be_set() || kind.may_be_iterator()) {
            Self::Unknown
        } else {
            Self::Plain
        }
    }
}

impl Facts {
    pub(super) fn kind(&self, expression: &Expr) -> Kind {
        match expression {
            Expr::Name(name) => self.bindings.get(name.id.as_str()).copied().unwrap_or(Kind::Unknown),
            Expr::NumberLiteral(literal) if matches!(literal.value, Number::Int(_)) => Kind::Int,
            Expr::NumberLiteral(_) => Kind::Number,
            Expr::BooleanLiteral(_) | Expr::Compare(_) => Kind::Bool,
            Expr::StringLiteral(_) | Expr::FString(_) => Kind::Text,
            Expr::List(_) | Expr::ListComp(_) => Kind::List,
            Expr::Generator(_) => Kind::Iterator,
            Expr::Set(_) | Expr::SetComp(_) => Kind::Set,
            Expr::Tuple(_) | Expr::Dict(_) | Expr::DictComp(_) | Expr::NoneLiteral(_) | Expr::Lambda(_) => Kind::Plain,
            Expr::Subscript(subscript) if subscript.slice.is_slice_expr() => Kind::Plain,
            Expr::UnaryOp(unary) if unary.op == UnaryOp::Not => Kind::Bool,
            Expr::UnaryOp(unary) => match self.kind(&unary.operand) {
                kind @ (Kind::Int | Kind::Number | Kind::Duration) => kind,
                _ => Kind::Plain,
            },
            Expr::If(choice) => self.kind(&choice.body).or(self.kind(&choice.orelse)),
            Expr::BoolOp(chain) => {
                chain.values.iter().map(|value| self.kind(value)).reduce(Kind::or).unwrap_or(Kind::Unknown)
            }
            Expr::BinOp(operation) => self.kind_of_operation(operation),
            Expr::Call(call) => self.kind_of_call(call),
            _ => Kind::Unknown,
        }
    }

    fn kind_of_operation(&self, operation: &ExprBinOp) -> Kind {
        use Operator::{Add, BitAnd, BitOr, BitXor, Div, Mult, Pow, Sub};
        let (left, right) = (self.kind(&operation.left), self.kind(&operation.right));
        let has = |kind| left == kind || right == kind;
        match operation.op {
            Div | Pow if left.is_numeric() && right.is_numeric() => Kind::Number,
            _ if left.is_numeric() && right.is_numeric() => left.or(right),
            Add | Sub if left.is_numeric() || right.is_numeric() => Kind::Number,
            Add if has(Kind::Text) => Kind::Text,
            Add | Mult if has(Kind::List) => Kind::List,
            Sub | BitAnd | BitOr | BitXor if has(Kind::Set) => Kind::Set,
            Sub | BitAnd | BitOr | BitXor if left.may_be_set() || right.may_be_set() => Kind::Unknown,
            _ => Kind::Plain,
        }
    }

    fn kind_of_call(&self, call: &ExprCall) -> Kind {
        if let Some(path) = self.imported(&call.func) {
            return if path == "datetime.timedelta" { Kind::Duration } else { Kind::Unknown };
        }
        if let Expr::Attribute(method) = &*call.func {
            return match method.attr.as_str() {
                name if self.methods.contains(name) => Kind::Unknown,
                "startswith" | "endswith" | "isdigit" | "isalpha" | "isalnum" | "isupper" | "islower" | "isspace"
                | "issubset" | "issuperset" => Kind::Bool,
                "count" | "index" | "find" => Kind::Int,
                "join" | "strip" | "lower" | "upper" | "format" | "strftime" | "isoformat" | "title" => Kind::Text,
                "split" | "splitlines" | "findall" | "most_common" | "readlines" => Kind::List,
                "items" | "keys" | "values" | "groups" | "replace" => Kind::Plain,
                _ => Kind::Unknown,
            };
        }
        match self.builtin(&call.func).unwrap_or_default() {
            "bool" | "isinstance" | "any" | "all" => Kind::Bool,
            "int" | "len" | "ord" => Kind::Int,
            "float" | "round" => Kind::Number,
            "str" | "repr" | "chr" | "format" => Kind::Text,
            "list" | "sorted" => Kind::List,
            "enumerate" | "filter" | "iter" | "map" | "reversed" | "zip" => Kind::Iterator,
            "set" | "frozenset" => Kind::Set,
            "abs" | "dict" | "range" | "sum" | "tuple" | "type" => Kind::Plain,
            _ => Kind::Unknown,
        }
    }
}
