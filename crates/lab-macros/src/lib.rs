//! The `#[lab_test]` attribute, which `orion-lab` re-exports.

use proc_macro::TokenStream;
use quote::{ToTokens, quote};
use syn::{Ident, ItemFn, parse_macro_input};

/// Makes a `fn(lab: &mut Lab)` a test that runs in a closed lab, as an ordinary user. Its path is `NAME::as_user`.
///
/// With `#[lab_test(also_as_root)]` it runs a second time as `NAME::as_root`, with root as the operator.
#[proc_macro_attribute]
pub fn lab_test(arguments: TokenStream, function: TokenStream) -> TokenStream {
    let option = parse_macro_input!(arguments as Option<Ident>);
    let function = parse_macro_input!(function as ItemFn);
    let name = &function.sig.ident;

    let user_test = test_function(name, quote!(as_user), quote!(Ordinary));
    let root_test = match option {
        None => None,
        Some(option) if option == "also_as_root" => Some(test_function(name, quote!(as_root), quote!(Root))),
        Some(option) => {
            let error = syn::Error::new(option.span(), "the only option is `also_as_root`");
            return error.into_compile_error().into();
        }
    };

    let expanded = quote! {
        #function

        mod #name {
            #user_test
            #root_test
        }
    };
    expanded.into()
}

/// A `#[test]` that runs the function `body` in a lab. `user` is a variant of `orion_lab::User`.
fn test_function<T: ToTokens>(body: &Ident, test_name: T, user: T) -> impl ToTokens + use<T> {
    quote! {
        #[test]
        fn #test_name() {
            let path = concat!(module_path!(), "::", stringify!(#test_name));
            orion_lab::test(path, env!("CARGO_BIN_EXE_orion"), orion_lab::User::#user, super::#body);
        }
    }
}
