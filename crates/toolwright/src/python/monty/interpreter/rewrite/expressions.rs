//! Chooses the rule for an expression, and holds those for names, attributes, dicts and f-strings.

use ruff_python_ast::visitor::source_order::{SourceOrderVisitor, walk_expr};
use ruff_python_ast::{
    ConversionFlag, Expr, ExprAttribute, ExprDict, ExprDictComp, ExprSubscript, InterpolatedElement, UnaryOp,
};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::facts::root;
use super::kind::Kind;
use super::syntax::{is_int_like, quoted};
use super::{Rewriter, Use, library};

impl<'a> Rewriter<'a, '_> {
    pub(super) fn expression(&mut self, expression: &'a Expr, usage: Use) {
        self.made_escaping_iterator |= matches!(usage, Use::Value | Use::Passed) && self.makes_iterator(expression);
        let mut wrappers = Vec::from_iter(self.outer_helpers.remove(&std::ptr::from_ref(expression)));
        wrappers.extend(self.wrappers(expression, usage));
        if !wrappers.is_empty() {
            self.output.copy_to(expression.start());
            wrappers.iter().for_each(|helper| self.open_call(helper));
            self.write("(");
        }
        if !self.apply_rule(expression, usage) {
            walk_expr(self, expression);
        }
        if !wrappers.is_empty() {
            self.output.copy_to(expression.end());
            self.write(&")".repeat(wrappers.len() + 1));
        }
    }

    /// The helpers that the value must pass through on the way to its use, the outermost first.
    fn wrappers(&self, expression: &Expr, usage: Use) -> Vec<&'static str> {
        if matches!(usage, Use::Value | Use::Called | Use::Passed) {
            return Vec::new();
        }
        let features = &self.facts.features;
        let kind = self.facts.kind(expression);
        let is_whole = usage.is_whole();
        let is_in_order = matches!(usage, Use::Whole | Use::Keys | Use::Looped | Use::Pulled);
        let is_generator = expression.is_generator_expr();
        let may_hold_set = matches!(kind, Kind::Set | Kind::List | Kind::Plain | Kind::Unknown);
        let rules = [
            (usage == Use::Keys, "containers.with_first_keys"),
            (usage == Use::Pairs, "containers.from_pairs"),
            (is_whole && !is_generator && self.may_be_calling_generator(expression), "iterators.drain"),
            (is_in_order && features.has_sets && kind.may_be_set() && !is_generator, "sets.ordered"),
            (usage == Use::Shown && features.has_sets && may_hold_set, "formatting.shown"),
            (usage == Use::Shown && self.is_error(expression), "errors.shown"),
            (usage == Use::Added && kind == Kind::Bool, "numbers.number"),
            (usage == Use::LookupKey && kind != Kind::Text, "errors.remember_key"),
        ];
        rules.into_iter().filter_map(|(applies, helper)| applies.then_some(helper)).collect()
    }

    pub(super) fn is_error(&self, expression: &Expr) -> bool {
        expression.as_name_expr().is_some_and(|name| self.facts.errors.contains(name.id.as_str()))
    }

    /// Gives whether it has dealt with the children too.
    fn apply_rule(&mut self, expression: &'a Expr, usage: Use) -> bool {
        match expression {
            Expr::Name(name) if name.ctx.is_load() => self.builtin_name(name, usage),
            Expr::Attribute(member) if member.ctx.is_load() => return self.attribute(expression, member, usage),
            Expr::Call(call) => return self.call(call, usage),
            Expr::Generator(generator) => return self.generator(expression, generator, usage),
            Expr::BinOp(operation) => return self.operation(operation),
            Expr::BoolOp(chain) => return self.and_or(chain),
            Expr::UnaryOp(unary) if unary.op == UnaryOp::Not => self.mark_tested(&unary.operand),
            Expr::If(choice) => self.mark_tested(&choice.test),
            Expr::Compare(comparison) => return self.comparison(comparison),
            Expr::Dict(dict) => return self.dict(dict),
            Expr::DictComp(dict) if self.facts.features.has_mixed_numbers => return self.dict_comprehension(dict),
            Expr::Subscript(subscript) => return self.subscript(subscript),
            Expr::Starred(starred) if starred.ctx.is_load() => self.mark(&starred.value, Use::Whole),
            Expr::Lambda(_) => {
                // A key for sorting runs where it stands. Any other lambda may be called from a `try`.
                let may_move = usage != Use::Passed && self.facts.features.has_watching_handler;
                self.watching(self.is_watched || may_move, |this| walk_expr(this, expression));
                return true;
            }
            _ => {}
        }
        false
    }

    fn attribute(&mut self, expression: &'a Expr, member: &'a ExprAttribute, usage: Use) -> bool {
        if let Some(path) = self.facts.imported(expression) {
            return library::member(&path).is_some_and(|global| self.imported_member(expression, &global, usage));
        }
        match member.attr.as_str() {
            "__name__" => {
                // The plain `type` has the right name.
                self.mark(&member.value, Use::Called);
                let is_type = member.value.as_call_expr().is_some_and(|call| self.facts.builtin(&call.func).is_some());
                if !is_type {
                    self.call_helper(member.range, "attributes.name_of", &[&member.value]);
                }
                !is_type
            }
            "__class__" => {
                self.call_helper(member.range, "errors.class_of", &[&member.value]);
                true
            }
            "__dict__" => {
                self.call_helper(member.range, "attributes.variables", &[&member.value]);
                true
            }
            "args" | "colno" | "lineno" | "msg" | "pos" if self.is_error(&member.value) => {
                self.mark(&member.value, Use::Shown);
                false
            }
            _ => {
                let may_be_uncalled = matches!(usage, Use::Passed | Use::Pulled | Use::Whole);
                (may_be_uncalled && self.uncalled_method(member)) || self.dynamic_attribute(member)
            }
        }
    }

    /// Puts a global of the library's in the place of an imported name, or of an attribute of one.
    pub(super) fn imported_member(&mut self, expression: &Expr, global: &str, usage: Use) -> bool {
        let name = root(expression).unwrap_or_default();
        let text = if self.facts.bindings.contains_key(name) {
            let is_imported = library::helper("attributes.is_imported");
            let mut own = self.source[expression.range()].to_owned();
            if usage == Use::Called && expression.is_attribute_expr() {
                // A built-in method cannot be left uncalled.
                own = format!(
                    "lambda *_tw_args, **_tw_named: {own}(*_tw_args, **_tw_named) if _tw_named else {own}(*_tw_args)"
                );
            }
            format!("({global} if {is_imported}({name}) else {own})")
        } else {
            global.to_owned()
        };
        self.replace(expression.range(), |this| this.write(&text));
        true
    }

    fn dict(&mut self, dict: &'a ExprDict) -> bool {
        let has_int_like_key = dict.iter_keys().flatten().any(is_int_like);
        if !has_int_like_key || dict.len() < 2 {
            return false;
        }
        self.replace(dict.range, |this| {
            this.open_call("containers.from_pairs");
            this.write("[");
            for item in &dict.items {
                if let Some(key) = &item.key {
                    this.write("(");
                    this.write_grouped(key);
                    this.write(", ");
                    this.write_grouped(&item.value);
                    this.write("), ");
                } else {
                    this.write("*");
                    this.write_grouped(&item.value);
                    this.write(".items(), ");
                }
            }
            this.write("])");
        });
        true
    }

    fn dict_comprehension(&mut self, dict: &'a ExprDictComp) -> bool {
        let (Some(key), Some(clause)) = (dict.key.as_deref(), dict.generators.first()) else { return false };
        self.replace(dict.range, |this| {
            this.open_call("containers.from_pairs");
            this.write("[(");
            this.write_grouped(key);
            this.write(", ");
            this.write_grouped(&dict.value);
            this.write(") ");
            this.output.jump_to(clause.start());
            dict.generators.iter().for_each(|clause| this.clause(clause));
            this.output.copy_to(dict.end() - TextSize::of('}'));
            this.write("])");
        });
        true
    }

    fn subscript(&mut self, subscript: &'a ExprSubscript) -> bool {
        let key = &*subscript.slice;
        let has_slice =
            key.is_slice_expr() || key.as_tuple_expr().is_some_and(|keys| keys.iter().any(Expr::is_slice_expr));
        if has_slice || matches!(self.facts.kind(&subscript.value), Kind::List | Kind::Text) {
            return false;
        }
        if self.facts.features.has_stand_ins && subscript.ctx.is_load() {
            self.pass_through(&subscript.value, "stand_ins.indexable");
        }
        let features = &self.facts.features;
        let is_literal = key.is_number_literal_expr() || key.is_boolean_literal_expr();
        if let Expr::Name(dict) = &*subscript.value
            && subscript.ctx.is_store()
            && ((is_literal && features.has_int_like_keys) || (key.is_name_expr() && features.has_mixed_numbers))
        {
            self.replace(key.range(), |this| {
                this.open_call("containers.stored_key");
                this.write(&format!("{}, {})", dict.id, &this.source[key.range()]));
            });
            return true;
        }
        if self.is_watched {
            self.mark(key, Use::LookupKey);
        }
        false
    }

    /// A field of an f-string. Gives whether it has dealt with the children.
    pub(super) fn field(&mut self, field: &'a InterpolatedElement) -> bool {
        let value = &*field.expression;
        let spec = field.format_spec.as_deref();
        let is_converted = field.conversion != ConversionFlag::None;
        if spec.is_none() || is_converted {
            self.mark(value, Use::Shown);
        }
        if !is_converted {
            self.mark_formatted(value);
        }
        if let Some(label) = &field.debug_text {
            // `{x=}` shows its own source, which must not be the rewritten one.
            let label = quoted(label.as_str());
            let conversion = field.conversion.to_char().or(spec.is_none().then_some('r'));
            self.replace(TextRange::new(field.start(), spec.map_or(field.end(), Ranged::start)), |this| {
                this.write(&format!("{{{label}}}{{"));
                this.write_grouped(value);
                this.write(&conversion.map(|letter| format!("!{letter}")).unwrap_or_default());
                this.write(if spec.is_some() { ":" } else { "}" });
            });
            for element in spec.iter().flat_map(|spec| &spec.elements) {
                self.visit_interpolated_string_element(element);
            }
            return true;
        }
        let literal_spec =
            spec.filter(|spec| spec.elements.len() == 1).and_then(|spec| spec.elements.literals().next());
        // Monty pads `None` where CPython raises a TypeError, which a handler may be waiting for.
        let may_fail_watched = self.is_watched && !self.facts.kind(value).is_numeric();
        let needs_helper = |spec: &str| !is_converted && (may_fail_watched || has_time_code(spec));
        let Some(spec) = literal_spec.filter(|spec| needs_helper(&spec.value)) else { return false };
        self.replace(field.range, |this| {
            this.write("{");
            this.open_call("formatting.formatted");
            this.write_grouped(value);
            this.write(&format!(", {})}}", quoted(&spec.value)));
        });
        true
    }
}

/// Whether a template of `strftime` has a code that Monty gets wrong, or refuses for a date.
pub(super) fn has_time_code(template: &str) -> bool {
    let is_time_code = |rest: &str| rest.trim_start_matches('-').starts_with(|code| "fzZHIMSpTRXcs".contains(code));
    template.split('%').skip(1).any(is_time_code)
}
