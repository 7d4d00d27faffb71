import FerryTestSupport
import NearbyPlatform
import Testing

@testable import FerryHome
@testable import FerryKit

struct ArrivalHookTests {
  @Test func onlyAFewCommandsRunAtOnceAndAFailureIsAWarning() async throws {
    let folder = try Scratch()
    let warnings = Watched<[String]>([])
    let command = """
      cd '\(folder.path)'; touch "$FERRY_PATH"; until [ -e go ]; do sleep 0.05; done; [ "$FERRY_PATH" != item-7 ]
      """
    let hook = ArrivalHook(command: command) { event in warnings.update { $0 += event.jsonLines.map(\.line) }
    }
    let sender = Device(id: try newDeviceID(), name: "x")
    for number in 1...9 { hook.add("item-\(number)", from: sender) }
    try await alongside(hook.run) {
      try await waitUntil("the first commands") { folder.list().count >= KitLimits.concurrentHooks }
      #expect(folder.list() == (1...KitLimits.concurrentHooks).map { "item-\($0)" })
      try folder.write("go", "")
      try await hook.finish()
    }
    #expect(folder.list().count == 10)
    #expect(warnings.value.count == 1 && warnings.value.allSatisfy { $0.contains("item-7") })
  }
}
