import CFerryAdwaita
import FerryHome

/// The main window, which lists requests, devices, transfers and history. `Application` creates it once and
/// passes it each new `Scene`. Closing the window only hides it.
@MainActor final class MainWindow {
  let widget: Widget
  private let layout = Layout(PackageResources.window_ui)
  private let stack: ServiceStack
  private let devices: DeviceGrid
  private let requests: Rows<RequestRow>
  private let jobs: Rows<JobRow>
  private let history: Rows<HistoryRow>
  private var lastToast: Object?

  init(in application: Object, commands: Commands) {
    widget = layout["window"]
    widget.set("application", application)
    widget.on("show") { [supervisor = commands.supervisor] in supervisor.isWindowOpen.set(true) }
    widget.on("hide") { [supervisor = commands.supervisor] in supervisor.isWindowOpen.set(false) }
    stack = ServiceStack(around: layout["content"], supervisor: commands.supervisor)
    layout["toasts"].set("child", stack.widget)
    devices = DeviceGrid(commands: commands)
    layout["devices"].set("child", devices.widget)
    requests = Rows(in: layout["requests"]) { RequestRow($0, commands: commands) }
    jobs = Rows(in: layout["jobs"]) { JobRow($0, commands: commands) }
    history = Rows(in: layout["history"]) { _ in HistoryRow(commands: commands) }
  }

  func show(_ scene: Scene) {
    stack.show(scene.condition)
    layout["title"].set("subtitle", Self.visibilityText(in: scene))
    let reasons: [String] = (scene.receiver?.service?.visibility?.networks ?? []).map(\.summary.asSentence)
    layout["title"].set("tooltip-text", reasons.joined(separator: "\n"))
    devices.show(scene)
    requests.show(
      scene.offers.map(RequestRow.Item.offer) + scene.pairingRequests.map(RequestRow.Item.pairing))
    jobs.show(Job.all(in: scene))
    history.show(scene.history.enumerated().map(HistoryRow.Item.init))
  }

  /// Shows a short message at the bottom of the window, in place of the previous one. Does nothing while the
  /// window is hidden.
  func toast(_ text: String) {
    guard widget.flag("visible") else { return }
    if let lastToast { adw_toast_dismiss(lastToast.pointer()) }
    // GTK reads a toast's title as markup, so the text is escaped.
    let toast: OpaquePointer = adw_toast_new(String(taking: g_markup_escape_text(text, -1)) ?? "")
    adw_toast_set_timeout(toast, 3)
    lastToast = Object(retaining: toast)
    lastToast?.on("dismissed") { [weak self] in self?.lastToast = nil }
    adw_toast_overlay_add_toast(layout["toasts"].pointer(), toast)
  }

  /// Returns the window's subtitle, which says who can see this device, on which networks and until when.
  private static func visibilityText(in scene: Scene) -> String {
    guard scene.condition == .running, let service = scene.receiver?.service else { return "" }
    let networks: [NetworkVisibility] = service.visibility?.networks ?? []
    let end: String = networks.compactMap(\.until).min().map { " until \(localTime($0, as: "%R"))" } ?? ""
    let widest: [NetworkVisibility] = networks.filter { $0.level == service.visibility?.level }
    let place: String =
      widest.count == networks.count ? "" : " on " + widest.map(\.interface).joined(separator: ", ")
    return switch service.visibility?.level {
    case .everyone?: "Visible as \(service.name)" + place + end
    case .trusted?: "Visible to paired devices" + place + end
    case .off?, nil: "Hidden" + end
    }
  }
}
