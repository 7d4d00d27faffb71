import FerryGateways
import FerryHome

/// The text that replaces private data in output to the systemd journal, which is kept after the command ends
/// and which other users may read.
private let placeholder: String = "(not logged)"

extension Event {
  /// This event with any received text replaced by a placeholder. The transfer's name is replaced too,
  /// because it may quote the text.
  var withoutText: Event {
    guard case .received(var transfer, let paths, .some) = self else { return self }
    transfer.name = "text"
    return .received(transfer, paths: paths, text: placeholder)
  }
}

extension String {
  /// This text with the secret token of every page URL replaced by a placeholder.
  var withoutURLTokens: String { replacingURLTokens(with: placeholder) }
}
