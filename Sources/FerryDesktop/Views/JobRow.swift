import FerryKit

/// A transfer with its progress, and the buttons that steer it.
@MainActor final class JobRow: Row {
  let widget: Widget
  private let layout = Layout(PackageResources.row_ui)
  private var job: Job

  init(_ job: Job, commands: Commands) {
    widget = layout["row"]
    self.job = job
    layout["first"].on("clicked") { [weak self] in
      guard let job = self?.job else { return }
      if job.state == .going {
        commands.steer(.pause, job.selection)
      } else {
        commands.steer(.resume, job.hold ?? job.selection)
      }
    }
    layout["second"].on("clicked") { [weak self] in (self?.job).map(commands.cancel) }
  }

  func show(_ job: Job) {
    self.job = job
    layout.showRow(
      icon: job.state == .held ? "dialog-warning-symbolic" : job.direction.icon, title: job.title,
      detail: job.detail)
    layout["progress"].show(if: job.fraction != nil)
    layout["progress"].set("fraction", job.fraction ?? 0)
    layout["progress"].name(job.title)
    let first: RowButton? =
      switch job.state {
      case .going: ("Pause", "media-playback-pause-symbolic")
      case .paused: ("Resume", "media-playback-start-symbolic")
      case .held: ("Try Again", "view-refresh-symbolic")
      case .stuck: nil
      }
    layout.showButtons(first, job.state == .held ? nil : ("Cancel", "window-close-symbolic"), for: job.title)
  }
}
