//! The `#[lab_test]` attribute, which `orion-lab` re-exports.

use proc_macro::TokenStream;
use quote::quote;
use syn::{Ident, ItemFn, parse_macro_input};

/// Makes a `fn(lab: &mut Lab)` a test that runs in a closed lab, as an ordinary user.
///
/// With `#[lab_test(also_as_root)]` it runs a second time, with root as the operator.
#[proc_macro_attribute]
pub fn lab_test(arguments: TokenStream, function: TokenStream) -> TokenStream {
    let option = parse_macro_input!(arguments as Option<Ident>);
    let function = parse_macro_input!(function as ItemFn);
    let name = &function.sig.ident;

    let mut variants = vec![(quote!(as_user), quote!(Ordinary))];
    match option {
        None => {}
        Some(option) if option == "also_as_root" => variants.push((quote!(as_root), quote!(Root))),
        Some(option) => {
            let error = syn::Error::new(option.span(), "the only option is `also_as_root`");
            return error.into_compile_error().into();
        }
    }

    let tests = variants.iter().map(|(test, user)| {
        quote! {
            #[test]
            fn #test() {
                let path = concat!(module_path!(), "::", stringify!(#test));
                orion_lab::test(path, env!("CARGO_BIN_EXE_orion"), orion_lab::User::#user, super::#name);
            }
        }
    });
    quote! {
        #function

        mod #name {
            #(#tests)*
        }
    }
    .into()
}
