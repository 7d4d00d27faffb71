import FerryHome
import FerryHotspot
import NearbyBluetooth

/// The checks of `ferry doctor` on Bluetooth and on hotspots. They only look. Ferry needs neither radio on a
/// network, so an obstacle is a note and not a problem.
struct RadioChecks {
  let settings: Settings

  var findings: [Finding] {
    get async throws { [try await bluetooth(), try await hotspot()] }
  }

  private func bluetooth() async throws -> Finding {
    guard settings.interfaces.isEmpty else {
      return .ok(.bluetooth, "not used, since the setting `interface` confines Ferry")
    }
    do {
      return .ok(.bluetooth, "\(try await BluetoothAdapter.find().name) can find devices without a network")
    } catch let problem as BluetoothProblem {
      return .note(
        .bluetooth, "devices are found only on a network: \(problem.summary)", remedy: problem.remedy)
    }
  }

  private func hotspot() async throws -> Finding {
    guard settings.direct != .off else { return .ok(.hotspot, "not used, since the setting `direct` is off") }
    do {
      let card: WiFiCard = try await .find(among: settings.interfaces)
      guard let problem = card.hostingProblem else {
        return .ok(.hotspot, "\(card.name) can host or join one")
      }
      return .note(.hotspot, "this device can only join one: \(problem.summary)", remedy: problem.remedy)
    } catch WiFiProblem.busy {
      return .ok(.hotspot, "the Wi-Fi is on one now")
    } catch let problem as WiFiProblem {
      return .note(.hotspot, "none can be made or joined: \(problem.summary)", remedy: problem.remedy)
    }
  }
}
