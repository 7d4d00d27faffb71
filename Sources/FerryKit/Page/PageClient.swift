import FerryHome
import NearbyPlatform

/// Controls the page from any command, by sending a `PageRequest` to the running command of this home that
/// receives. The command line, the window and the transport to visitors use it.
package struct PageClient: Sendable {
  /// The warning that is shown with the page's URL.
  package static let caution: String =
    "the URL is plain HTTP: anyone who can watch this network can use it, and read or change the files."

  private let home: Home

  package init(_ home: Home) { self.home = home }

  /// Turns the page on if it is off. Returns the page's URLs, with the URL that is most likely to work first.
  package func open() async throws -> [String] { try await ask(.open, otherwise: Self.nothingReceives) }

  package func close() async throws { try await ask(.close, otherwise: Self.nothingReceives) }

  /// Accepts a visitor's waiting offer and all later offers of the same visit. `operand` is the offer's ID or
  /// name, or nil for the only waiting offer. Returns the offer's name.
  @discardableResult
  package func acceptVisit(offer operand: String?) async throws -> String {
    let report: StatusReport = try await ControlClient(home).status()
    let offers = CandidateList(in: report, for: .accept)
    guard let offer = try offers.choose(operand).first else {
      throw operand.map(offers.complaint) ?? FerryError(.failed, "there is nothing to accept.")
    }
    guard report.transfers.contains(where: { $0.id == offer.id && $0.peer.id.isVisitor }) else {
      throw FerryError(
        .failed, "\"\(offer.name)\" is not from a visitor of the page. Accept it without --visit.")
    }
    try await ask(.acceptVisit(transfer: offer.id), otherwise: offers.complaint(about: offer.id))
    return offer.name
  }

  /// Returns whether the user has confirmed this visitor's code before. It returns false if no command
  /// answers.
  package func isConfirmed(_ visitor: DeviceID) async -> Bool {
    (try? await ask(.isConfirmed(visitor: visitor), otherwise: .visitorIsAway)) != nil
  }

  /// Records that the user has confirmed this visitor's code, until the visitor leaves. Errors are ignored,
  /// because they only cause the user to be asked again.
  package func noteConfirmed(_ visitor: DeviceID) async {
    _ = try? await ask(.noteConfirmed(visitor: visitor), otherwise: .visitorIsAway)
  }

  /// Calls `onChange` for each visitor that opens or leaves the page, until cancelled.
  package func watchVisitors(_ onChange: @escaping @Sendable (ReachableVisitor, _ isPresent: Bool) -> Void)
    async throws
  {
    try await RunningCommands(home).meetEach { endpoint, line in
      var known: [Sighting] = []
      func update(to sightings: [Sighting]) {
        for old in known where !sightings.contains(old) {
          onChange(ReachableVisitor(sighting: old, host: endpoint), false)
        }
        for new in sightings where !known.contains(new) {
          onChange(ReachableVisitor(sighting: new, host: endpoint), true)
        }
        known = sightings
      }
      defer { update(to: []) }
      try await ControlEndpoint.perform(.page(request: .watchVisitors), on: line) { reply, _ in
        if case .visitors(let sightings) = reply { update(to: sightings) }
      }
    }
  }

  private static var nothingReceives: FerryError {
    FerryError(.failed, "nothing is receiving, so there is no page. Start `ferry run --web`.")
  }

  /// Sends `request` to every running command, and returns the strings of the first `done` reply. Throws
  /// `noReplyError` if no command sends that reply.
  @discardableResult
  private func ask(_ request: PageRequest, otherwise noReplyError: FerryError) async throws -> [String] {
    let answers: [ControlClient.Answer] = try await ControlClient(home).askAll(.page(request: request))
    for case .done(let names) in answers.flatMap(\.replies) { return names }
    throw noReplyError
  }
}

/// A visitor, together with the control endpoint of the command that serves its page. A sending command uses
/// it to offer that visitor a download.
package struct ReachableVisitor: Sendable {
  package let sighting: Sighting
  fileprivate let host: ControlEndpoint

  /// Shows `handout` on the visitor's page and forwards each change to it. Returns once the handout has ended
  /// or the visitor has left.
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
      // A socket error means that the command serving the page has exited, so the visitor has left too.
    }
  }
}
