import FerryGateways
import FerryHome

// What `Console` takes out of a stream that goes to the journal, which outlasts the command and which others may read.

private let placeholder: String = "(not logged)"

extension Event {
  /// Without a received text, and without its title, which may quote it.
  var withoutText: Event {
    guard case .received(var transfer, let paths, .some) = self else { return self }
    transfer.name = "text"
    return .received(transfer, paths: paths, text: placeholder)
  }
}

extension String {
  /// Without the secret of any link, whichever message or JSON line has it.
  var withoutURLTokens: String { replacingURLTokens(with: placeholder) }
}
