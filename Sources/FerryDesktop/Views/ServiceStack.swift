/// Shows a window's content while the service runs, and otherwise why it does not.
@MainActor struct ServiceStack {
  let widget: Widget
  private let layout = Layout(PackageResources.service_ui)

  init(around content: Widget, keeper: ServiceKeeper) {
    widget = layout["stack"]
    layout["content"].set("child", content)
    layout["retry"].on("clicked") { keeper.tryAgain() }
  }

  func show(_ condition: Scene.Condition) {
    if case .failed(let reason) = condition { layout["reason"].set("label", reason.asSentence) }
    let page: String =
      switch condition {
      case .starting: "starting"
      case .running: "running"
      case .failed: "failed"
      }
    widget.set("visible-child-name", page)
  }
}
