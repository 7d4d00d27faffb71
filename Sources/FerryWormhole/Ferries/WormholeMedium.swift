import FerryHome
import FerryKit
import Nearby
import NearbyPlatform

/// The `Medium` that reaches other Ferries on any network, through a `Meeting` with each. Its places are the
/// devices with the rule `--anywhere`, and the one device that a code has introduced.
///
/// A command passes it to its service and keeps `run` going. It contacts the mailbox server only for such a
/// device, and only once the node listens or dials that device.
package final class WormholeMedium: Medium {
  private struct State {
    /// Takes incoming streams, while the node listens.
    var adopt: (@Sendable (Descriptor, String) -> Void)?
    /// The places that the node has dialled.
    var dialled: Set<String> = []
    var meetings: [String: Result<Meeting, any Error>] = [:]
  }

  /// The address of the device that a code has introduced.
  static let introduced = Address(medium: Address.wormhole, place: introducedPlace)
  private static let introducedPlace: String = "code"

  package let name: String = Address.wormhole
  private let home: Home
  private let state = Watched<State>(State())

  package init(_ home: Home) { self.home = home }

  package func connect(to place: String) async throws -> Descriptor {
    let device: Device? = home.store.trusted.first { $0.id.short == place && $0.rules.isAnywhere }
    if let device, home.visibility.secret(with: device.id) == nil {
      throw NearbyError(.unreachable, "the two devices share no secret yet; run `ferry pair --code`")
    }
    guard device != nil || state.value.meetings[place] != nil else {
      throw NearbyError(.unreachable, "neither a code nor the rule --anywhere leads there")
    }
    state.update { _ = $0.dialled.insert(place) }
    return try await state.first { $0.meetings[place] }.get().call()
  }

  package func listen(adopt: @escaping @Sendable (Descriptor, String) -> Void) async throws {
    state.update { $0.adopt = adopt }
    defer { state.update { $0.adopt = nil } }
    try await untilCancelled()
  }

  /// Holds a meeting with each device that needs one, as rules and secrets change, until the task is cancelled.
  package func run(in service: Service) async throws {
    try await state.wait { $0.adopt != nil || !$0.dialled.isEmpty }
    try await withThrowingDiscardingTaskGroup { group in
      // An empty change makes the waits below look at the devices again.
      group.addTask { [self] in try await home.visibility.follow { self.state.update { _ in } } }
      while true {
        let plan: Meeting.Plan = try await state.first { state in
          plans(in: state).first { state.meetings[$0.device.short] == nil }
        }
        let place: String = plan.device.short
        let meeting = Result {
          try Meeting(plan, with: place, in: service) { [state] in state.value.adopt?($0, place) }
        }
        state.update { $0.meetings[place] = meeting }
        group.addTask { [self] in
          defer { state.update { $0.meetings[place] = nil } }
          try await alongside {
            switch meeting {
            case .success(let meeting): await meeting.run()
            case .failure(let error): service.report(.warning("the rule --anywhere has no effect: \(error)"))
            }
          } do: {
            try await state.wait { !plans(in: $0).contains(plan) }
          }
        }
      }
    }
  }

  /// Runs `body` while `device`, with which a code has just given the key `key`, can be dialled at
  /// `introduced`. With `answersCalls`, that device can dial this one too.
  func meeting<Result>(
    _ device: Device, sharing key: [UInt8], answersCalls: Bool, in service: Service,
    _ body: (Meeting) async throws -> Result
  ) async throws -> Result {
    let plan = Meeting.Plan(
      device: device.id, secret: try derive(key, "ferry meeting 1"), isLasting: false,
      answersCalls: answersCalls)
    let meeting = try Meeting(plan, with: device.name, in: service) {
      service.node.adopt($0, from: Self.introduced)
    }
    state.update { $0.meetings[Self.introducedPlace] = .success(meeting) }
    defer { state.update { $0.meetings[Self.introducedPlace] = nil } }
    // The meeting outlasts a cancel of this task, so that its goodbye can be posted.
    let tasks = TaskQueue()
    tasks.add(meeting.run)
    return try await tasks.stopping {
      do {
        let result: Result = try await body(meeting)
        if !answersCalls { await meeting.sayGoodbye() }
        return result
      } catch {
        if !answersCalls { await meeting.sayGoodbye() }
        throw error
      }
    }
  }

  private func plans(in state: State) -> [Meeting.Plan] {
    home.store.trusted.compactMap { device in
      guard device.rules.isAnywhere, state.adopt != nil || state.dialled.contains(device.id.short),
        let secret = try? home.visibility.secret(with: device.id)?.key(for: "ferry meeting 1")
      else { return nil }
      return Meeting.Plan(
        device: device.id, secret: secret, isLasting: true, answersCalls: state.adopt != nil)
    }
  }
}
