/// A container that shows a window's content only while the service runs. Otherwise it shows that the service
/// is starting, or why it failed, with a button to try again. `MainWindow` and `RecipientWindow` use it.
@MainActor struct ServiceStack {
  let widget: Widget
  private let layout = Layout(PackageResources.service_ui)

  init(around content: Widget, supervisor: ServiceSupervisor) {
    widget = layout["stack"]
    layout["content"].set("child", content)
    layout["retry"].on("clicked") { supervisor.tryAgain() }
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
