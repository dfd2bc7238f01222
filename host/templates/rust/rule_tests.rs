
#[test]
fn only_a_count_below_two_changes() -> Result<()> {
    let with = |replicas: u32| json!({"spec": {"replicas": replicas}});
    let review = |replicas| testing::Fake::new().review::<AtLeastTwo>(with(replicas), None);
    assert_eq!(review(1)?.ruling, Ruling::Amend(with(2)));
    assert_eq!(review(5)?.ruling, Ruling::Pass);
    Ok(())
}
