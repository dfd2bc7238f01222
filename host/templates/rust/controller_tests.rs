
#[test]
fn only_several_pods_get_a_budget() -> Result<()> {
    let plan = |replicas: u32| testing::Fake::new().reconcile::<Budget>(&json!({"spec": {"replicas": replicas}}));
    assert_eq!(plan(1)?.to_children().len(), 0);
    assert_eq!(plan(3)?.to_children().len(), 1);
    Ok(())
}
