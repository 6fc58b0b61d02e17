//! What one file of Rust names outside its tests, macros and attributes included.

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, ImplItem, Item, UseTree};

pub type Segments = Vec<String>;

pub struct Import {
    /// What it is called in the file, or `*`.
    pub name: String,
    pub path: Segments,
    pub is_reexport: bool,
}

#[derive(Default)]
pub struct Mentions {
    /// The modules that it declares, and that have files of their own.
    pub children: Vec<String>,
    pub definitions: Vec<String>,
    pub imports: Vec<Import>,
    /// Those outside `use` items. A macro's name is a path too.
    pub paths: Vec<Segments>,
    pub methods: Vec<String>,
    pub macros: Vec<String>,
    pub strings: Vec<String>,
    /// How many `mod name { … }` the reader is within.
    inline_depth: usize,
}

impl Mentions {
    pub fn of(text: &str) -> syn::Result<Self> {
        let mut mentions = Self::default();
        mentions.visit_file(&syn::parse_file(text)?);
        Ok(mentions)
    }

    /// Within an inline module, the first `super` only leads back to this file.
    fn seen_from_file(&self, mut path: Segments) -> Segments {
        let supers = path.iter().take_while(|name| *name == "super").count();
        let within = supers.min(self.inline_depth);
        if within > 0 {
            path.splice(..within, ["self".to_owned()]);
        }
        path
    }

    fn import(&mut self, tree: &UseTree, mut path: Segments, is_reexport: bool) {
        let name = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                self.import(&step.tree, path, is_reexport);
                return;
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.import(tree, path.clone(), is_reexport);
                }
                return;
            }
            UseTree::Glob(_) => "*".into(),
            UseTree::Name(leaf) => {
                if leaf.ident != "self" {
                    path.push(leaf.ident.to_string());
                }
                path.last().cloned().unwrap_or_default()
            }
            UseTree::Rename(leaf) => {
                if leaf.ident != "self" {
                    path.push(leaf.ident.to_string());
                }
                leaf.rename.to_string()
            }
        };
        let path = self.seen_from_file(path);
        self.imports.push(Import {
            name,
            path,
            is_reexport,
        });
    }

    /// The arguments of a macro or an attribute, which syn leaves unparsed.
    fn scan(&mut self, tokens: TokenStream) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let mut rest = &tokens[..];
        while let [first, after @ ..] = rest {
            rest = after;
            match first {
                TokenTree::Group(group) => self.scan(group.stream()),
                TokenTree::Literal(literal) => self.visit_lit(&syn::Lit::new(literal.clone())),
                TokenTree::Punct(dot) if dot.as_char() == '.' => {
                    if let [TokenTree::Ident(name), TokenTree::Group(_), ..] = rest {
                        self.methods.push(name.to_string());
                    }
                }
                TokenTree::Punct(_) => {}
                TokenTree::Ident(name) => rest = self.scan_path(name.to_string(), rest),
            }
        }
    }

    /// Takes the path that begins with `first`, and returns what follows it.
    fn scan_path<'t>(&mut self, first: String, mut rest: &'t [TokenTree]) -> &'t [TokenTree] {
        let is = |token: &TokenTree, sign| matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign);
        let mut path = vec![first];
        while let [a, b, TokenTree::Ident(name), after @ ..] = rest
            && is(a, ':')
            && is(b, ':')
        {
            path.push(name.to_string());
            rest = after;
        }
        if let [bang, TokenTree::Group(_), ..] = rest
            && is(bang, '!')
        {
            self.macros.extend(path.last().cloned());
        }
        self.paths.push(self.seen_from_file(path));
        rest
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        let argument = attribute.parse_args::<syn::Ident>();
        attribute.path().is_ident("cfg") && argument.is_ok_and(|name| name == "test")
    })
}

fn attributes_and_name(item: &Item) -> (&[Attribute], Option<&syn::Ident>) {
    match item {
        Item::Const(item) => (&item.attrs, Some(&item.ident)),
        Item::Enum(item) => (&item.attrs, Some(&item.ident)),
        Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
        Item::Impl(item) => (&item.attrs, None),
        Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
        Item::Mod(item) => (&item.attrs, Some(&item.ident)),
        Item::Static(item) => (&item.attrs, Some(&item.ident)),
        Item::Struct(item) => (&item.attrs, Some(&item.ident)),
        Item::Trait(item) => (&item.attrs, Some(&item.ident)),
        Item::Type(item) => (&item.attrs, Some(&item.ident)),
        Item::Use(item) => (&item.attrs, None),
        _ => (&[], None),
    }
}

impl Visit<'_> for Mentions {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, name) = attributes_and_name(item);
        if !is_for_tests(attributes) {
            self.definitions.extend(name.map(ToString::to_string));
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !matches!(item, ImplItem::Fn(method) if is_for_tests(&method.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.content.is_none() {
            self.children.push(module.ident.to_string());
        }
        self.inline_depth += 1;
        visit::visit_item_mod(self, module);
        self.inline_depth -= 1;
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let is_reexport = !matches!(item.vis, syn::Visibility::Inherited);
        self.import(&item.tree, Vec::new(), is_reexport);
    }

    /// `pub(super)` holds a path, but imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_attribute(&mut self, attribute: &Attribute) {
        if !attribute.path().is_ident("doc") {
            visit::visit_attribute(self, attribute);
        }
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.visit_path(&list.path);
        self.scan(list.tokens.clone());
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let name = call.path.segments.last();
        self.macros.extend(name.map(|name| name.ident.to_string()));
        self.visit_path(&call.path);
        self.scan(call.tokens.clone());
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path.segments.iter().map(|step| step.ident.to_string());
        self.paths.push(self.seen_from_file(segments.collect()));
        visit::visit_path(self, path);
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        self.methods.push(call.method.to_string());
        visit::visit_expr_method_call(self, call);
    }

    fn visit_lit_str(&mut self, literal: &syn::LitStr) {
        self.strings.push(literal.value());
    }
}
