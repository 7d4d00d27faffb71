import CFerryAdwaita
import FerryHome
import FerryKit
import NearbyPlatform

/// One row at the top of the main window, which shows an offer or a pairing request with the buttons that
/// answer it. A row belongs to one request for its whole life, so a button never answers something that the
/// user has not seen.
@MainActor final class RequestRow: Row {
  enum Item: Identifiable, Equatable {
    case offer(TransferStatus)
    case pairing(PairingRequest)

    /// The row's identity. It includes an offer's name, size and count, so that a changed offer gets a new
    /// row.
    var id: [AnyHashable] {
      switch self {
      case .offer(let offer): [offer.id, offer.name, offer.total, offer.entryCount]
      case .pairing(let request): [request]
      }
    }
  }

  private nonisolated static let listedEntries: Int = 200
  private static let visibleLines: Int = 7
  /// The height of one line of an offer's contents, in pixels. The list's padding takes the height of one
  /// more line.
  private static let lineHeight: Int = 16

  let widget: Widget
  private let layout = Layout(PackageResources.request_ui)

  init(_ item: Item, commands: Commands) {
    widget = layout["row"]
    switch item {
    case .offer(let offer):
      addButton("block", if: offer.peer.canBeBlocked) { commands.block(offer.peer) }
      addButton("decline") { commands.steer(.decline, .names([offer.id])) }
      addButton("visit", if: offer.peer.id.isVisitor) { commands.acceptVisit(offer) }
      addButton("accept") { commands.steer(.accept, .names([offer.id])) }
      commands.perform("Could Not List the Offer") { [weak self] in
        // An error is ignored. It means that the offer has ended, and this row is then removed too.
        if let entries = try? await Self.entries(of: offer, through: commands.supervisor.control) {
          self?.list(entries, of: offer)
        }
      }
    case .pairing(let request):
      addButton("block") { commands.block(request.device) }
      addButton("decline") { commands.declinePairing(with: request.device) }
      addButton("pair") { commands.pair(with: request.device) }
    }
  }

  func show(_ item: Item) {
    switch item {
    case .offer(let offer):
      layout["title"].set("label", offer.name)
      layout["detail"].set("label", "\(offer.route.asSentence) · \(offer.extent)")
    case .pairing(let request):
      layout["title"].set("label", "Request to Pair")
      layout["detail"].set("label", "From \(request.device.label)")
    }
  }

  private func addButton(_ id: String, if isWanted: Bool = true, _ perform: @escaping @MainActor () -> Void) {
    layout[id].show(if: isWanted)
    layout[id].on("clicked", perform)
  }

  private nonisolated static func entries(of offer: TransferStatus, through control: ControlClient)
    async throws -> [OfferedEntry]
  {
    var entries: [OfferedEntry] = []
    try await control.entries(of: offer.id) { entries += $0.prefix(listedEntries - entries.count) }
    return entries
  }

  private func list(_ entries: [OfferedEntry], of offer: TransferStatus) {
    let lines: [String] = entries.map { entry in
      switch entry.kind {
      case .file: "\(entry.label)  (\(formattedSize(entry.size)))"
      case .folder: "\(entry.path)/"
      case .link: "\(entry.label)  (symlink)"
      }
    }
    let rest: [String] =
      offer.entryCount > entries.count ? ["and \(offer.entryCount - entries.count) more"] : []
    layout["entries"].set("label", (lines + rest).joined(separator: "\n"))
    let height: Int = (min(lines.count, Self.visibleLines) + 1) * Self.lineHeight
    gtk_scrolled_window_set_min_content_height(layout["contents"].pointer(), Int32(height))
    // The list is hidden for a single file, because it would only repeat the title.
    layout["contents"].show(
      if: entries.count > 1 || entries.contains { $0.label != offer.name || $0.kind != .file })
  }
}
