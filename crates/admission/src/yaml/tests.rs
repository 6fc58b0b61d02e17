//! Reading and writing, against what kubectl does.

use serde_json::{Value, json};

use super::*;

fn values(text: &str) -> Result<Vec<Value>, YamlError> {
    let mut values = Vec::new();
    read(text, |document| values.push(document.value)).map(|()| values)
}

#[test]
fn scalars_are_typed_as_kubectl_types_them() {
    let text = "[no, 'no', 010, 0x1f, 1_000, 60.0, 1.5, 1.2.3, ~, !!str 5, -, 08, .inf]";
    let expected = json!([
        false, "no", 8, 31, 1000, 60, 1.5, "1.2.3", null, "5", "-", 8, ".inf"
    ]);
    assert_eq!(values(&text.replace("-,", "'-',")).unwrap(), [expected]);
}

#[test]
fn a_merge_overrides_only_the_keys_before_it() {
    let read = values("a: &a {p: 1, q: 2}\nb: {q: 3, <<: *a}\nc: {<<: [*a], p: 4}").unwrap();
    assert_eq!(read[0]["b"], json!({"p": 1, "q": 2}));
    assert_eq!(read[0]["c"], json!({"p": 4, "q": 2}));
}

#[test]
fn lists_and_json_streams_give_their_objects() {
    let stream = "{\"kind\": \"PodList\", \"apiVersion\": \"v1\", \"items\": [{}]}\n{\n\t\"kind\": \"\\ud83d\\ude00\"}";
    assert_eq!(
        values(stream).unwrap(),
        [
            json!({"apiVersion": "v1", "kind": "Pod"}),
            json!({"kind": "😀"})
        ]
    );
    assert_eq!(
        values("---\n# nothing\n---\nkind: List\nitems:\n").unwrap(),
        [] as [Value; 0]
    );
}

#[test]
fn an_alias_bomb_is_refused() {
    let mut bomb = String::from("a0: &a0 [x, x, x, x, x, x, x, x, x]\n");
    for level in 1..30 {
        bomb += &format!(
            "a{level}: &a{level} [{}]\n",
            vec![format!("*a{}", level - 1); 9].join(", ")
        );
    }
    assert!(
        values(&bomb)
            .unwrap_err()
            .message
            .contains("aliases expand")
    );
}

#[test]
fn depth_is_capped_through_aliases_too() {
    let chain: String = (1..200)
        .map(|level| format!("- &a{level} [*a{}]\n", level - 1))
        .collect();
    for deep in [
        "[".repeat(200) + &"]".repeat(200),
        format!("- &a0 x\n{chain}"),
    ] {
        assert!(values(&deep).unwrap_err().message.contains("nested"));
    }
}

#[test]
fn what_is_written_reads_back() {
    let value = json!({"a": ["", "true", "no", "y", "010", "1e3", "1_0", "null", "a: b", "x\ny", 5], "on": {}});
    assert_eq!(values(&write(&value).unwrap()).unwrap(), [value]);
}

#[test]
fn a_lists_items_are_handed_on_before_its_end() {
    let mut kinds = Vec::new();
    let cut_short = "items:\n- {apiVersion: v1, kind: A}\n- {apiVersion: v1, kind: B}\n- {";
    read(cut_short, |document| {
        kinds.push(document.value["kind"].clone())
    })
    .unwrap_err();
    assert_eq!(kinds, ["A", "B"]);
}
