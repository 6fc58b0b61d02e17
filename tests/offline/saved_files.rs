//! Files as people, Windows and editors save them, through each command that reads files.

use crate::support::process::berth;
use crate::support::*;

const NAMESPACE: &str = "\
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  annotations:
    openshift.io/node-selector: env=prod
";

/// Each command, and a clean input for it.
fn readers() -> [(&'static str, String); 3] {
    let example = |name: &str| std::fs::read_to_string(format!("{ROOT}/examples/{name}")).unwrap();
    [
        (
            "explain -o json --policy - -f examples/workloads",
            example("service-mesh.yaml"),
        ),
        (
            "explain -o json --policy examples/service-mesh.yaml -f -",
            example("workloads/mesh.yaml"),
        ),
        ("import -f -", NAMESPACE.into()),
    ]
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(bytes)
        .collect()
}

#[test]
fn each_form_reads_as_the_clean_file() {
    for (line, clean) in readers() {
        let objects = documents(&clean);
        let stored = |object: &Value| {
            objects::merged(
                object.clone(),
                "status: {conditions: []}, metadata: {uid: u, generation: 2, managedFields: [{manager: a}]}",
            )
        };
        let list = json!({"apiVersion": "v1", "kind": "List", "metadata": {}, "items": objects.iter().map(stored).collect::<Vec<_>>()});
        let windows = clean.replace('\n', "\r\n");
        let forms: [(&str, Vec<u8>); 10] = [
            ("a BOM", format!("\u{feff}{clean}").into()),
            (
                "a BOM on each of joined files",
                format!("\u{feff}---\n{}", clean.replace("---\n", "---\n\u{feff}")).into(),
            ),
            ("PowerShell's UTF-16", utf16(&windows, u16::to_le_bytes)),
            ("big-endian UTF-16", utf16(&clean, u16::to_be_bytes)),
            ("CRLF", windows.into()),
            ("no last newline", clean.trim_end().into()),
            (
                "empty documents",
                format!("---\n# none\n---\n{clean}...\n---\n").into(),
            ),
            (
                "JSON values",
                objects
                    .iter()
                    .map(|object| format!("{object:#}\n"))
                    .collect::<String>()
                    .into(),
            ),
            (
                "a JSON List",
                format!("{list:#}").replace("  ", "\t").into(),
            ),
            (
                "kubectl get -o yaml",
                berth_admission::yaml::write(&list).unwrap().into(),
            ),
        ];
        let expected = berth(line, &clean).ok().stdout;
        for (form, bytes) in forms {
            let ran = berth(line, bytes);
            assert_eq!(
                ran.stdout, expected,
                "{form} through {line}: {}",
                ran.stderr
            );
        }
    }
}

#[test]
fn anchors_and_merge_keys_read_as_written_out() {
    let explain = |spec| {
        berth(
            "explain -o json --policy - -f examples/workloads",
            objects::policy("a", spec),
        )
        .ok()
        .stdout
    };
    assert_eq!(
        explain(
            "defaults: &d {notReadySeconds: &s 5}, components: [{name: pilot, <<: *d, unreachableSeconds: *s}]"
        ),
        explain(
            "defaults: {notReadySeconds: 5}, components: [{name: pilot, notReadySeconds: 5, unreachableSeconds: 5}]"
        ),
    );
}

#[test]
fn what_cannot_be_read_names_the_cause() {
    let level = |n: usize| {
        format!(
            "a{n}: &a{n} [{}]\n",
            vec![format!("*a{}", n - 1); 10].join(",")
        )
    };
    let bomb = format!("a0: &a0 x\n{}", (1..40).map(level).collect::<String>());
    for (line, clean) in readers().into_iter().chain([("check -", NAMESPACE.into())]) {
        let cases: [(Vec<u8>, &str); 7] = [
            (format!("```yaml\n{clean}```").into(), "Markdown fence"),
            (
                clean
                    .replacen("apiVersion: ", "apiVersion:\u{a0}", 1)
                    .into(),
                "no-break",
            ),
            (
                [b"# caf\xe9\n", clean.as_bytes()].concat(),
                "save the file as UTF-8",
            ),
            (
                utf16(&clean, u16::to_le_bytes)[2..].into(),
                "byte order mark",
            ),
            (bomb.clone().into(), "aliases expand"),
            ("- ".repeat(50_000).into(), "nested more than 100"),
            (
                "{\"kind\": \"List\", \"items\": [{".into(),
                "not valid YAML",
            ),
        ];
        for (bytes, cause) in cases {
            berth(line, bytes).expect(1, &["<stdin>:", cause]);
        }
    }
}
