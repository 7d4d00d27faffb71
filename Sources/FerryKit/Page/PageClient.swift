import FerryHome
import NearbyPlatform

/// Steers the page for browsers, in whichever running command of one home receives.
package struct PageClient: Sendable {
  /// What the user must know before passing a link on.
  package static let caution: String =
    "the link is plain HTTP: anyone who can watch this network can use it, and read or change the files."

  private let home: Home

  package init(_ home: Home) { self.home = home }

  /// Turns the page on, unless it is. Returns its links, the likeliest first.
  package func open() async throws -> [String] { try await ask(.open, otherwise: Self.nothingReceives) }

  package func close() async throws { try await ask(.close, otherwise: Self.nothingReceives) }

  /// Accepts a visitor's offer, given by ID or name or as the only one, and the rest of that visit. Returns its name.
  @discardableResult
  package func acceptVisit(offer word: String?) async throws -> String {
    let report: StatusReport = try await ControlClient(home).status()
    let offers = CandidateList(in: report, for: .accept)
    guard let offer = try offers.choose(word).first else {
      throw word.map(offers.complaint) ?? FerryError(.failed, "there is nothing to accept.")
    }
    guard report.transfers.contains(where: { $0.id == offer.id && $0.peer.id.isVisitor }) else {
      throw FerryError(
        .failed, "\"\(offer.name)\" is not from a visitor of the page. Accept it without --visit.")
    }
    try await ask(.acceptVisit(transfer: offer.id), otherwise: offers.complaint(about: offer.id))
    return offer.name
  }

  /// Whether the user has confirmed this visitor's code before. Without an answer, the user is asked again.
  package func isConfirmed(_ visitor: DeviceID) async -> Bool {
    (try? await ask(.isConfirmed(visitor: visitor), otherwise: .visitorIsAway)) != nil
  }

  /// Holds until the visitor leaves. A failure only means that the user is asked again.
  package func noteConfirmed(_ visitor: DeviceID) async {
    _ = try? await ask(.noteConfirmed(visitor: visitor), otherwise: .visitorIsAway)
  }

  /// Tells of each visitor that comes or goes, until cancelled.
  package func watchVisitors(_ tell: @escaping @Sendable (ReachableVisitor, _ isPresent: Bool) -> Void)
    async throws
  {
    try await RunningCommands(home).meetEach { endpoint, line in
      var known: [Sighting] = []
      func update(to sightings: [Sighting]) {
        for old in known where !sightings.contains(old) {
          tell(ReachableVisitor(sighting: old, host: endpoint), false)
        }
        for new in sightings where !known.contains(new) {
          tell(ReachableVisitor(sighting: new, host: endpoint), true)
        }
        known = sightings
      }
      defer { update(to: []) }
      try await ControlEndpoint.converse(.page(request: .watchVisitors), on: line) { reply, _ in
        if case .visitors(let sightings) = reply { update(to: sightings) }
      }
    }
  }

  private static var nothingReceives: FerryError {
    FerryError(.failed, "nothing is receiving, so there is no page. Start `ferry run --web`.")
  }

  @discardableResult
  private func ask(_ request: PageRequest, otherwise silence: FerryError) async throws -> [String] {
    for case .done(let names) in try await ControlClient(home).askAll(.page(request: request)).flatMap(
      \.replies)
    {
      return names
    }
    throw silence
  }
}

/// A visitor, and the command whose page it has open.
package struct ReachableVisitor: Sendable {
  package let sighting: Sighting
  fileprivate let host: ControlEndpoint

  /// Keeps `handout` on its page. Returns once the handout has ended or the visitor has left.
  package func show(_ handout: Watched<Handout>) async throws {
    guard let line = try host.connect() else { return }
    do {
      try await race(
        {
          for await current in handout.changes(of: { $0 }) {
            try await line.send(.page(request: .show(handout: current, visitor: sighting.device.id)))
            if !current.isOpen { return }
          }
        }, { if case .failure(let error)? = try await line.receive() { throw error } })
    } catch is SystemError {
      // The command that served the page has ended.
    }
  }
}
