//! Small files that are written out here.

use itertools::Itertools;

use super::*;
use crate::mesh::Order;

const SQUARE: &[&str] = &["1 0 0 0", "2 1 0 0", "3 1 1 0", "4 0 1 0"];

/// The text of a file in format 2.2. Its first node stands on line 12.
fn text(nodes: &[&str], elements: &[&str]) -> String {
    let list = |lines: &[&str]| format!("{}\n{}", lines.len(), lines.iter().map(|line| format!("{line}\n")).join(""));
    let names = list(&["1 1 \"heiße Seite\"", "2 1 \"steel\"", "2 2 \"1\""]);
    format!(
        "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$PhysicalNames\n{names}$EndPhysicalNames\n\
         $Nodes\n{}$EndNodes\n$Elements\n{}$EndElements\n",
        list(nodes),
        list(elements)
    )
}

fn parse(text: &str) -> Result<File, String> {
    File::parse("a.msh".into(), text.as_bytes())
}

fn whole(text: &str) -> Result<Mesh, String> {
    mesh_of(&parse(text)?, None)
}

#[test]
fn odd_but_valid_files_are_read() {
    let nodes =
        ["9000000000000 0 0 5", "7 2 0 5", "3 2 1 5", "41 0 1 5", "5 9 9 9", "6 1 -0.3 5", "8 2 0.5 5", "9 1 0.5 5"];
    let elements = ["4 15 2 0 9 5", "9 1 2 1 1 7 3", "2 9 0 9000000000000 7 3 6 8 9", "1 2 2 1 1 9000000000000 41 3"];
    let text = format!("\u{feff}$Comments\n$Nodes\n$EndComments\n{}$Extra\n\n$EndExtra", text(&nodes, &elements));
    let file = parse(&text.replace('\n', "\r\n")).unwrap();
    let mesh = mesh_of(&file, None).unwrap();
    assert_eq!((file.ungrouped_cells(), mesh.order, mesh.points.len()), (1, Order::Second, 9));
    assert!((mesh.measure(Default::default()) - 2.4).abs() < 1e-12);
    assert_eq!(mesh.labels, [vec![], vec!["heiße Seite", "1"]]);
    assert!((mesh.measure_of("1") - 1.0).abs() < 1e-12);
}

#[test]
fn earlier_numbers_of_version_2_are_read_and_utf_16_is_named() {
    let good = text(SQUARE, &["1 3 0 1 2 3 4"]);
    for version in ["2 0 8", "2.1 0 8", "2.000000 0 8", "2.20 0 4"] {
        assert_eq!(whole(&good.replace("2.2 0 8", version)).unwrap().cell_count(), 1);
    }
    let wide = format!("\u{feff}{good}").encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
    assert!(File::parse("a.msh".into(), &wide).unwrap_err().contains("UTF-16"));
}

#[test]
fn names_without_a_dimension_go_to_the_groups_of_their_number() {
    let good = text(SQUARE, &["1 3 2 1 1 1 2 3 4", "2 1 2 7 1 1 2"]);
    let old = good.replace("1 1 \"heiße Seite\"", "7 \"2 sides\"").replace("2 1 \"steel\"", "1 steel");
    let mesh = mesh_of(&parse(&old).unwrap(), Some(&["steel"])).unwrap();
    assert_eq!(mesh.measure_of("2 sides"), 1.0);
}

#[test]
fn remarks_views_and_repeated_cells_change_nothing() {
    let good = text(SQUARE, &["1 2 2 1 1 1 2 3", "2 2 2 1 1 1 3 4"]);
    let other = text(&["1 5 5 0", "2 6 5 0", "3 6 6 0"], &["1 2 0 1 2 3"]);
    let texts = [
        format!("written by a converter\n{}the end\n", good.replace("$Nodes", "// nodes\n$Nodes")),
        format!("{good}$Periodic\n0\n$EndPeriodic\n$ElementData\n\x01\x02$EndElementData\n"),
        format!("{good}{other}$NodeData\n$EndNodeData\n{good}"),
        text(SQUARE, &["1 2 2 1 1 1 2 3", "2 2 2 1 1 1 3 4", "3 2 2 1 1 1 3 4", "4 2 2 1 1 4 3 1"]),
    ];
    for text in texts {
        let mesh = whole(&text).unwrap();
        assert_eq!((mesh.cell_count(), mesh.measure(Default::default())), (2, 1.0), "{text}");
        assert!(!parse(&text).unwrap().is_periodic());
    }
    assert!(whole(&format!("{good}{other}")).unwrap_err().contains("holds several meshes"));
}

#[test]
fn a_name_that_is_a_numeral_wins_over_that_number() {
    let good = text(SQUARE, &["1 2 2 1 1 1 2 3", "2 2 2 2 1 1 3 4", "3 1 2 1 1 1 2", "4 1 2 2 1 1 4"]);
    let file = parse(&good.replace("heiße Seite", "2")).unwrap();
    let mesh = mesh_of(&file, Some(&["steel", "2"])).unwrap();
    assert_eq!((mesh.measure_of("2"), mesh.facets_called("2").next()), (1.0, mesh.facets_called("1").next()));
    assert_eq!(file.cell_groups().iter().map(|group| group.is_called("1")).collect_vec(), [false, true]);
}

#[test]
fn very_thin_cells_pass_at_any_scale() {
    for unit in [1e-12, 1.0, 1e12] {
        let nodes = [[0.0, 0.0], [1.0, 1.0], [0.5, 0.5 + 1e-11]].map(|[x, y]: [f64; 2]| [x * unit, y * unit]);
        let nodes = nodes.iter().zip(1..).map(|([x, y], tag)| format!("{tag} {x:e} {y:e} 0")).collect_vec();
        let mesh = whole(&text(&nodes.iter().map(String::as_str).collect_vec(), &["1 2 0 1 3 2"])).unwrap();
        assert!((mesh.measure(Default::default()) / (5e-12 * unit * unit) - 1.0).abs() < 1e-3);
    }
}

#[test]
fn groups_are_picked_by_name_by_number_or_by_default() {
    let file = parse(&text(SQUARE, &["1 2 2 1 1 1 2 3", "2 2 2 2 1 1 3 4", "3 2 2 5 1 4 3 1"])).unwrap();
    let picked = |wanted: &[&str], name: &str| {
        let wanted = wanted.iter().map(|text| text.to_string()).collect_vec();
        let selection = file.pick(Some(&wanted[..]).filter(|wanted| !wanted.is_empty()), name)?;
        Ok::<_, String>(selection.groups().iter().map(|group| group.number).collect_vec())
    };
    assert_eq!(picked(&[], "steel"), Ok(vec![1]));
    assert_eq!(picked(&["5", "1"], "steel"), Ok(vec![2, 5]));
    assert!(picked(&[], "lid").unwrap_err().ends_with(r#"are "steel" (1), "1" (2), 5"#));
    assert!(picked(&["heiße Seite"], "lid").unwrap_err().contains("has dimension 1"));
    assert_eq!(mesh_of(&file, Some(&["2", "5"])).unwrap().cell_count(), 1);
    assert!(file.cell_groups()[0].is_called("steel") && file.cell_groups()[2].is_called("5"));
}

#[test]
fn a_cell_that_its_curved_edge_folds_is_straightened() {
    let mesh =
        whole(&text(&[SQUARE, &["5 0.5 0.8 0", "6 0.5 0.5 0", "7 0 0.5 0"]].concat(), &["8 9 0 1 2 4 5 6 7"])).unwrap();
    assert!(mesh.points.iter().any(|at| at[0] == 0.5 && at[1] > 0.0 && at[1] < 0.25));
}

#[test]
fn bad_files_are_refused_with_the_place() {
    let good = text(SQUARE, &["1 3 0 1 2 3 4"]);
    let with = |extra: &[&str], elements: &[&str]| text(&[SQUARE, extra].concat(), elements);
    let cases = [
        (String::new(), "a.msh:1: not a Gmsh mesh"),
        (good.replace("$Nodes\n4", "$Nodes\n5"), "a.msh:16: expected a node's tag but found `$EndNodes`"),
        (good.replace("$Nodes\n4", "$Nodes\n3"), "a.msh:15: expected `$EndNodes` but found `4 0 1 0`"),
        (good.replace("$Nodes\n4", "$Nodes\n99999999999999"), "a.msh:11: 99999999999999 nodes are announced"),
        (good.replace('\n', "\r"), "a.msh: its lines end in a carriage return alone"),
        (good.replace("$EndElements", ""), "cut short"),
        (good.replace("3 1 1 0", "3 1 nan 0"), "a.msh:14: a node has the coordinate NaN"),
        (good.replace("3 1 1 0", "2 1 1 0"), "a.msh:14: node 2 is defined twice"),
        (with(&[], &["8 2 0 1 2 9"]), "a.msh:19: element 8 uses node 9"),
        (with(&[], &["8 2 0 1 2 3 4"]), "a.msh:19: expected the end of the line"),
        (with(&[], &["8 3 0 1 2 4 3"]), "element 8 near (0.5, 0.5) is tangled"),
        (with(&["5 0.1 0.3 0", "6 0.3 0.9 0"], &["8 2 0 1 5 6"]), "element 8 near (0.133333, 0.4) is flat"),
        (with(&[], &["7 2 0 1 2 3", "8 2 0 1 2 4"]), "elements 7, 8 near (0.666667, 0.333333) lie on the same side"),
        (with(&["5 0 2 0"], &["6 2 0 1 2 3", "7 2 0 1 3 4", "8 2 0 1 3 5"]), "elements 6, 7, 8 near"),
        (
            with(
                &["5 .5 0 0", "6 1 .5 0", "7 .5 .5 0", "8 .5 .5 0", "9 .5 1 0", "10 0 .5 0"],
                &["1 9 0 1 2 3 5 6 7", "2 9 0 1 3 4 8 9 10"],
            ),
            "not its middle node",
        ),
    ];
    for (text, expected) in cases {
        let message = whole(&text).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}
