import FerryKit

/// One row of the main window's transfers, which shows a `Job` with its progress and the buttons that steer
/// it. The buttons act on the job that was shown last.
@MainActor final class JobRow: Row {
  let widget: Widget
  private let layout = Layout(PackageResources.row_ui)
  private var job: Job

  init(_ job: Job, commands: Commands) {
    widget = layout["row"]
    self.job = job
    layout["first"].on("clicked") { [weak self] in
      guard let job = self?.job else { return }
      if job.state == .running {
        commands.steer(.pause, job.selection)
      } else {
        commands.steer(.resume, job.standingPause ?? job.selection)
      }
    }
    layout["second"].on("clicked") { [weak self] in if let job = self?.job { commands.cancel(job) } }
  }

  func show(_ job: Job) {
    self.job = job
    layout.showRow(
      icon: job.state == .held ? "dialog-warning-symbolic" : job.direction.icon, title: job.title,
      detail: job.detail)
    layout["progress"].show(if: job.fraction != nil)
    layout["progress"].set("fraction", job.fraction ?? 0)
    layout["progress"].setAccessibleLabel(job.title)
    let first: RowButton? =
      switch job.state {
      case .running: ("Pause", "media-playback-pause-symbolic")
      case .paused: ("Resume", "media-playback-start-symbolic")
      case .held: ("Try Again", "view-refresh-symbolic")
      case .pausedByPeer: nil
      }
    layout.showButtons(first, job.state == .held ? nil : ("Cancel", "window-close-symbolic"), for: job.title)
  }
}
