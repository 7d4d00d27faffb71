import FerryHome
import NearbyPlatform

/// A row of `ferry status` that an operand of a steering command may refer to.
struct Candidate {
  let id: String
  let name: String
  let state: String
  /// Whether the steering action can be applied to this transfer in its current state.
  let applies: Bool
  /// The name of the device that the transfer goes to, or nil if the transfer is incoming or has no device
  /// yet.
  let recipient: String?
}

/// Matches the operands of a steering command against the transfers in a status report. An operand is an ID,
/// a name in any letter case, or a shell pattern. `SteeringClient` uses it, as do the requests that name a
/// waiting offer.
struct CandidateList {
  /// The most transfers that the error for an ambiguous operand lists.
  private static let shown: Int = 10

  private let verb: String
  private let all: [Candidate]
  private let byID: [String: [Candidate]]
  private let byBaseName: [String: [Candidate]]

  init(in report: StatusReport, for action: SteeringAction) {
    func candidate(_ transfer: TransferStatus, state: String, applies: Bool) -> Candidate {
      Candidate(
        id: transfer.id, name: transfer.item ?? transfer.name, state: state, applies: applies,
        recipient: transfer.direction == .outgoing ? transfer.peer.label : nil)
    }
    verb = action.verb
    all =
      report.transfers.map { candidate($0, state: $0.stateText, applies: action.applies(to: $0)) }
      + report.backlog.map {
        Candidate(
          id: $0.id, name: $0.name,
          state: $0.state == .held ? "held, until `ferry resume` names it" : $0.state.rawValue,
          applies: action.applies(to: $0), recipient: $0.peer)
      }
      + report.unfinishedSends.map {
        candidate(
          $0, state: "interrupted", applies: action == .cancel || (action == .resume && $0.phase == .paused))
      }
    byID = Dictionary(grouping: all.filter { !$0.id.isEmpty }, by: \.id)
    byBaseName = Dictionary(grouping: all) { Self.baseName(of: $0.name).lowercased() }
  }

  /// Returns the transfers that `operand` matches and the action applies to. A nil operand considers every
  /// transfer. Unless the operand is a pattern, several matches throw, except when they are one item going to
  /// several devices.
  func choose(_ operand: String?) throws(FerryError) -> [Candidate] {
    let fitting: [Candidate] = (operand.map(named) ?? all).filter(\.applies)
    if let operand, fitting.isEmpty, Self.isPattern(operand) {
      return all.filter {
        $0.applies
          && [$0.name, Self.baseName(of: $0.name)].contains { matchesAnyGlob(Array($0.utf8), [operand]) }
      }
    }
    let isOneItem: Bool =
      fitting.allSatisfy { $0.name == fitting[0].name }
      && Set(fitting.compactMap(\.recipient)).count == fitting.count
    guard fitting.count > 1, !isOneItem else { return fitting }
    let list: String = fitting.prefix(Self.shown).map { "\($0.id) (\($0.name))" }.joined(separator: ", ")
    throw FerryError(
      .usage, "\(fitting.count) transfers could be meant: \(list). Give an ID from `ferry status`, or --all.")
  }

  /// Returns the error that explains why `operand` steered no transfer.
  func complaint(about operand: String) -> FerryError {
    let text: String = printable(operand)
    if let other = named(operand).first {
      return FerryError(
        .failed,
        other.applies
          ? "\"\(other.name)\" has just ended or changed."
          : "cannot \(verb) \"\(other.name)\": it is \(other.state).")
    }
    if Self.isPattern(operand) { return FerryError(.failed, "nothing to \(verb) matches \"\(text)\".") }
    let near: String? = closestMatch(to: text.lowercased(), among: all.flatMap { [$0.id, $0.name] })
    return FerryError(
      .failed,
      "no transfer is called \"\(text)\".\(near.map { " Did you mean \"\($0)\"?" } ?? "") `ferry status` lists them."
    )
  }

  /// Returns the transfers that `operand` names. An ID takes precedence over a full name, and a full name
  /// over a name without its folder.
  private func named(_ operand: String) -> [Candidate] {
    let text: String = printable(operand).lowercased()
    if let found = byID[text] { return found }
    let namesakes: [Candidate] = byBaseName[Self.baseName(of: text)] ?? []
    let exact: [Candidate] = namesakes.filter { $0.name.lowercased() == text }
    return exact.isEmpty && Self.baseName(of: text) == text ? namesakes : exact
  }

  private static func isPattern(_ operand: String) -> Bool {
    operand.utf8.contains(where: "*?[".utf8.contains)
  }

  private static func baseName(of name: String) -> String {
    guard let slash = name.utf8.lastIndex(of: UInt8(ascii: "/")) else { return name }
    return String(decoding: name.utf8[slash...].dropFirst(), as: UTF8.self)
  }
}

extension TransferStatus {
  fileprivate var stateText: String {
    phase == .paused ? reason ?? phase.rawValue : phase.rawValue
  }
}
