import FerryHome
import NearbyPlatform

/// A row of `ferry status`, as a steering command sees it.
struct Candidate {
  let id: String
  let name: String
  let state: String
  /// Whether the command can change it.
  let applies: Bool
  /// Nil unless it is for another device.
  let recipient: String?
}

/// Turns the operands of a steering command into transfers: IDs, names in any letter case, and shell patterns.
struct CandidateList {
  private static let shown: Int = 10

  private let verb: String
  private let all: [Candidate]
  private let byID: [String: [Candidate]]
  private let byLastPart: [String: [Candidate]]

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
    byLastPart = Dictionary(grouping: all) { Self.lastPart(of: $0.name).lowercased() }
  }

  /// Those that `word` means, or without a word the only one. A name may mean one thing on its way to several
  /// devices, and throws if it fits more than that.
  func choose(_ word: String?) throws(FerryError) -> [Candidate] {
    let fitting: [Candidate] = (word.map(named) ?? all).filter(\.applies)
    if let word, fitting.isEmpty, Self.isPattern(word) {
      return all.filter {
        $0.applies
          && [$0.name, Self.lastPart(of: $0.name)].contains { matchesAnyGlob(Array($0.utf8), [word]) }
      }
    }
    let isOneThing: Bool =
      fitting.allSatisfy { $0.name == fitting[0].name }
      && Set(fitting.compactMap(\.recipient)).count == fitting.count
    guard fitting.count > 1, !isOneThing else { return fitting }
    let list: String = fitting.prefix(Self.shown).map { "\($0.id) (\($0.name))" }.joined(separator: ", ")
    throw FerryError(
      .usage, "\(fitting.count) transfers could be meant: \(list). Give an ID from `ferry status`, or --all.")
  }

  /// For a word that steered nothing.
  func complaint(about word: String) -> FerryError {
    let text: String = printable(word)
    if let other = named(word).first {
      return FerryError(
        .failed,
        other.applies
          ? "\"\(other.name)\" has just ended or changed."
          : "cannot \(verb) \"\(other.name)\": it is \(other.state).")
    }
    if Self.isPattern(word) { return FerryError(.failed, "nothing to \(verb) matches \"\(text)\".") }
    let near: String? = closestMatch(to: text.lowercased(), among: all.flatMap { [$0.id, $0.name] })
    return FerryError(
      .failed,
      "no transfer is called \"\(text)\".\(near.map { " Did you mean \"\($0)\"?" } ?? "") `ferry status` lists them."
    )
  }

  /// An ID counts before a whole name, and that before a name without its folder.
  private func named(_ word: String) -> [Candidate] {
    let text: String = printable(word).lowercased()
    if let found = byID[text] { return found }
    let namesakes: [Candidate] = byLastPart[Self.lastPart(of: text)] ?? []
    let exact: [Candidate] = namesakes.filter { $0.name.lowercased() == text }
    return exact.isEmpty && Self.lastPart(of: text) == text ? namesakes : exact
  }

  private static func isPattern(_ word: String) -> Bool { word.utf8.contains(where: "*?[".utf8.contains) }

  private static func lastPart(of name: String) -> String {
    name.utf8.lastIndex(of: UInt8(ascii: "/")).map {
      String(decoding: name.utf8[$0...].dropFirst(), as: UTF8.self)
    } ?? name
  }
}

extension TransferStatus {
  fileprivate var stateText: String {
    phase == .paused ? reason ?? phase.rawValue : phase.rawValue
  }
}
