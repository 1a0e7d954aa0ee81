use super::*;

#[test]
fn a_target_is_shown_in_its_full_form() {
    for (text, shown) in [
        ("local", "local"),
        (" local ", "local"),
        ("vps", "ssh://vps"),
        ("ssh://local", "ssh://local"),
        ("deploy@vps.test:2222", "ssh://deploy@vps.test:2222"),
        ("ssh://root@[2001:db8::1]/", "ssh://root@[2001:db8::1]"),
        ("[2001:db8::1]:22", "ssh://[2001:db8::1]:22"),
        ("kube://prod/agents/", "kube://prod/agents"),
    ] {
        assert_eq!(text.parse::<Target>().unwrap().to_string(), shown);
    }
}

#[test]
fn a_target_has_a_known_form_and_cannot_be_an_option_of_ssh() {
    let advice = "Write local, ssh://USER@HOST[:PORT] or kube://CONTEXT/NAMESPACE";

    for text in [
        "",
        "-oProxyCommand=x",
        "ssh://a@-b",
        "ssh://-a@b",
        "ssh://@b",
        "[vps]",
        "tcp://vps",
        "vps:0",
        "a b",
        "vps/path",
        "kube://prod",
        "kube:///agents",
    ] {
        let error = text.parse::<Target>().unwrap_err();
        assert_eq!(error.to_string(), format!("`{text}` is not a host. {advice}"));
    }
}

#[test]
fn a_target_with_a_password_is_refused_without_repeating_it() {
    let advice = "Write local, ssh://USER@HOST[:PORT] or kube://CONTEXT/NAMESPACE";

    for (text, shown) in [
        ("ssh://u:secret@vps", "ssh://…@vps"),
        ("ssh://u:se@cr/et@vps:22", "ssh://…@vps:22"),
        ("tcp://u:secret@vps", "tcp://…@vps"),
        ("u:secret@vps", "…@vps"),
    ] {
        let error = text.parse::<Target>().unwrap_err();
        assert_eq!(error.to_string(), format!("`{shown}` is not a host. {advice}"));
    }
}

#[test]
fn a_clusters_context_may_hold_anything() {
    let text = "kube://arn:aws:eks:eu-west-2:1:cluster/prod/agents";

    let target: Target = text.parse().unwrap();

    let context = "arn:aws:eks:eu-west-2:1:cluster/prod".to_owned();
    let namespace = "agents".parse().unwrap();
    assert_eq!(target, Target::Kube { context, namespace });
    assert_eq!(target.to_string(), text);
}

#[test]
fn a_namespace_must_be_a_name_in_kubernetes() {
    let advice = "Use small letters, digits and inner dashes";

    for namespace in ["Agents", "--all", "a b"] {
        let error = format!("kube://prod/{namespace}").parse::<Target>().unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("`{namespace}` is not a name in Kubernetes. {advice}")
        );
    }
}

#[test]
fn only_the_local_engine_is_described_in_words() {
    assert_eq!(Target::Local.describe(), "the local engine");
    assert_eq!("vps".parse::<Target>().unwrap().describe(), "ssh://vps");
}

#[test]
fn a_missions_name_is_put_in_lower_case() {
    for text in ["7", "Find-a-Venue", &"a".repeat(32)] {
        assert_eq!(text.parse::<Name>().unwrap().to_string(), text.to_lowercase());
    }
}

#[test]
fn a_missions_name_must_fit_a_containers() {
    let advice = "Use up to 32 letters, digits and inner dashes, such as find-a-venue";

    for text in ["", "-a", "a-", "a.b", "a_b", &"a".repeat(33)] {
        let error = text.parse::<Name>().unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("`{text}` cannot be a mission's name. {advice}")
        );
    }
}

#[test]
fn an_objects_name_has_separators_only_inside() {
    for text in ["7", "fast-ssd.v2", &"a".repeat(253)] {
        assert_eq!(text.parse::<ObjectName>().unwrap().to_string(), text);
    }
    for text in ["", "-a", "a-", ".a", "a.", "a_b", "A", &"a".repeat(254)] {
        assert!(text.parse::<ObjectName>().is_err(), "{text}");
    }
}

#[test]
fn an_images_name_may_have_a_registry_a_tag_and_a_digest() {
    let text = "images.test:5000/my_team/base-image:12@sha256:0a";

    assert_eq!(text.parse::<ImageName>().unwrap().to_string(), text);
}

#[test]
fn an_images_name_cannot_be_an_option_or_several_words() {
    for text in ["", "--privileged", "debian 12"] {
        let error = text.parse::<ImageName>().unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("`{text}` is not the name of an image. Write one such as debian:12")
        );
    }
}
