import FerryHome
import FerryKit
import NearbyPlatform

/// How transfers look while they run. Figures keep their columns, so nothing jumps as they change.
struct ProgressBar {
  /// Below this, a transfer takes two lines rather than lose a figure.
  private static let oneLineWidth: Int = 70
  private static let figuresWidth: Int = 30

  let theme: Theme
  let width: Int

  /// At most `rows` lines of at most `width` columns. Transfers that are moving come first.
  func lines(for transfers: [TransferStatus], rows: Int) -> [String] {
    let height: Int = width >= Self.oneLineWidth ? 1 : 2
    guard rows > 0 else { return [] }
    if transfers.count * height <= rows { return transfers.flatMap(lines) }
    let ordered: [TransferStatus] =
      transfers.filter { $0.phase == .active } + transfers.filter { $0.phase != .active }
    let shown: ArraySlice<TransferStatus> = ordered.prefix((rows - 1) / height)
    return shown.flatMap(lines) + [
      clip(" and \(counted(transfers.count - shown.count, "more transfer"))", width)
    ]
  }

  /// Each starts with a space, where the cursor rests.
  func lines(for transfer: TransferStatus) -> [String] {
    let isOneLine: Bool = width >= Self.oneLineWidth
    let barWidth: Int = isOneLine ? min(30, 10 + max(0, width - 80) / 4) : width / 5
    let gauge: String =
      transfer.fraction.map { theme.bar(filled: $0, width: barWidth) } ?? "".padded(to: barWidth)
    let percent: String = (transfer.percent ?? "").rightAligned(to: 4)
    let titleWidth: Int = min(60, width - barWidth - 7 - (isOneLine ? Self.figuresWidth + 1 : 0))
    guard titleWidth >= 8 else { return [clip(" \(percent) \(transfer.name)", width)] }
    let head: String = " \(title(of: transfer, width: titleWidth).padded(to: titleWidth)) \(gauge) \(percent)"
    let figures: String = clip(figures(of: transfer), isOneLine ? Self.figuresWidth : width - 1)
    return isOneLine ? [head + " " + figures] : [head, " " + figures]
  }

  private func title(of transfer: TransferStatus, width: Int) -> String {
    let arrow: String = " \(transfer.direction == .outgoing ? theme.outgoing : theme.incoming) "
    let room: Int = width - arrow.columns
    let peer: String = clip(transfer.peer.label, max(room * 2 / 5, room - transfer.name.columns))
    return transfer.name.abridged(to: room - peer.columns, mark: theme.ellipsis) + arrow + peer
  }

  private func figures(of transfer: TransferStatus) -> String {
    let amount: String = transfer.amount.rightAligned(to: 12)
    guard transfer.phase == .active else { return "\(amount) \(transfer.phase.rawValue)" }
    return
      "\(amount) \((transfer.rate ?? "").rightAligned(to: 9)) \((transfer.timeLeft ?? "").rightAligned(to: 6))"
  }

  private func clip(_ text: String, _ width: Int) -> String { text.clipped(to: width, mark: theme.ellipsis) }
}
