import FerryTestSupport
import Nearby
import NearbyPlatform
import NearbyResources
import Testing

@testable import FerryHome
@testable import FerryKit

/// What strangers can take up of the user's attention, of the history and of the service's memory.
@Suite(.timeLimit(.minutes(2)))
struct StrangerLimitTests {
  private let start = ContinuousClock.now

  @Test(arguments: [
    (StrangerQuestions.Ending.accepted, 0, StrangerQuestions.Turn.now), (.declined, 59, .quiet),
    (.declined, 60, .now), (.withdrawn, 2, .soon), (.withdrawn, 3, .now),
  ])
  func aStrangersNextQuestionDependsOnItsLast(
    ending: StrangerQuestions.Ending, seconds: Int, turn: StrangerQuestions.Turn
  ) throws {
    let eve = try newDeviceID()
    var questions = StrangerQuestions()
    let turns = [questions.begin(for: eve, at: start), questions.begin(for: eve, at: start)]
    #expect(turns == [.now, .later])
    questions.end(for: eve, as: ending, at: start)
    let next = questions.begin(for: eve, at: start + .seconds(seconds))
    #expect(next == turn)
  }

  @Test func aVisitorMayAskAgainAfterANoButSharesTheBudget() {
    let visitor = DeviceID(visitor: "0a1b2c3d")
    var questions = StrangerQuestions()
    let turns: [StrangerQuestions.Turn] = (0..<6).map { _ in
      defer { questions.end(for: visitor, as: .declined, at: start) }
      return questions.begin(for: visitor, isFromPage: true, at: start)
    }
    #expect(turns == [.now, .now, .now, .now, .now, .later])
  }

  @Test func newKeysBuyNoMoreQuestions() {
    var questions = StrangerQuestions()
    var asked: [Int] = []
    for second in 0..<120 {
      let key = DeviceID(kind: .native, text: "\(second)")
      guard questions.begin(for: key, at: start + .seconds(second)) == .now else { continue }
      questions.end(for: key, as: .withdrawn, at: start + .seconds(second))
      asked.append(second)
    }
    #expect(asked == Array(0..<5) + Array(60..<65))
  }

  @Test func strangersPushOutOnlyTheirOwnHistory() async throws {
    let bob = try await LoopbackDevice("bob")
    let friend = Device(id: try newDeviceID(), name: "ada", standing: .trusted)
    let stranger = Device(id: try newDeviceID(), name: "eve")
    func append(_ count: Int, _ outcome: HistoryRecord.Outcome, from peer: Device) throws {
      let record = HistoryRecord(
        time: 0, direction: .incoming, peer: peer, name: "x", bytes: 1, outcome: outcome, detail: nil)
      try bob.home.store.database.transaction {
        try Store.append(Array(repeating: record, count: count), bound: 3, in: $0)
      }
    }
    try append(2, .received, from: friend)
    try append(9, .received, from: stranger)
    try append(500, .declined, from: stranger)
    try append(1, .failed, from: friend)
    let history = try await bob.home.store.history(limit: 1000)
    #expect(history.count { $0.peer.isTrusted } == 3)
    #expect(history.count { !$0.peer.isTrusted && $0.outcome == .received } == 3)
    #expect(history.count { $0.outcome == .declined } == HomeLimits.historyOfRefusals)
  }

  /// Runs `body` with bob's service, in which all is paused, and a way for a stranger to connect to it.
  private func withPausedReceiver(_ body: (Service, () async throws -> NativeConnection) async throws -> Void)
    async throws
  {
    let bob = try await LoopbackDevice("bob")
    let eve = try await LoopbackDevice("eve")
    try await bob.command { service in
      try await alongside {
        try await service.serve([try await InboxService(service)])
      } do: {
        try await bob.waitForEvent("ready")
        _ = try await service.transfers.steer(.pause, .all)
        try await eve.command { own in
          try await body(service) {
            try await NativeConnection(
              dialling: [try Address(ferry: bob.address)], expecting: nil, for: .transfer, from: own.node)
          }
        }
      }
    }
  }

  @Test func aStrangersNotesLeaveNoRecordAndAreAnsweredOnlyWhereTheyCame() async throws {
    try await withPausedReceiver { service, connect in
      let connection = try await connect()
      let idle = try #require(try await connection.openSteering())
      let busy = try #require(try await connection.openSteering())
      let cancels = (0..<3000).map { _ in SteeringNote(.cancel, item: ResourceID(), version: 1) }
      try await busy.send([SteeringNote(.pause, item: nil)] + cancels)
      var answers: [SteeringNote] = []
      while answers.count < cancels.count { answers += try await busy.receive() }
      #expect(answers.allSatisfy { $0.kind == .heard })
      #expect(service.transfers.read { $0.rows.isEmpty && $0.pausingPeers.isEmpty })

      // Neither the pause nor the other channel's answers come before this one.
      let last = ResourceID()
      try await idle.send([SteeringNote(.cancel, item: last)])
      #expect(try await idle.receive() == [SteeringNote(.heard, item: last)])
    }
  }

  @Test func strangersShareAFewSteeringChannels() async throws {
    try await withPausedReceiver { _, connect in
      var held: [(NativeConnection, SteeringChannel)] = []
      var answered = 0
      for _ in 0...KitLimits.steeringChannelsOfStrangers {
        let connection = try await connect()
        let channel = try #require(try await connection.openSteering())
        held.append((connection, channel))
        try? await channel.send([SteeringNote(.cancel, item: ResourceID())])
        if (try? await channel.receive()) != nil { answered += 1 }
      }
      #expect(answered == KitLimits.steeringChannelsOfStrangers)
      for (connection, _) in held { connection.close() }
    }
  }

  @Test(arguments: [true, false]) func aCommitAsksAgainWhetherTheSenderIsTrusted(isForgotten: Bool)
    async throws
  {
    let bob = try await LoopbackDevice("bob") { $0.accept = .all }
    let ada = try await bob.home.store.trust(try newDeviceID(), as: "ada")
    try await bob.command { service in
      let permit = Permit(sender: ada, hasConsent: true, isUpdate: false)
      let options = try await InboxService(service).options(under: permit, size: 1)
      #expect(options.mayCommit())
      if isForgotten { try await bob.home.store.forget(ada.id) } else { try await bob.home.store.block(ada) }
      #expect(!options.mayCommit())
    }
  }
}
