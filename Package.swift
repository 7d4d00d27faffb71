// swift-tools-version: 6.0
import PackageDescription

// SwiftPM lets no two targets in a dependency graph share a name, so every name here starts with Ferry or Nearby.
// Each target lists all that it imports, and `make test` has the build check that.
let package = Package(
  name: "Ferry",
  products: [
    .executable(name: "ferry", targets: ["ferry"]),
    .library(name: "Nearby", targets: ["Nearby"]),
    .library(name: "NearbyBluetooth", targets: ["Nearby", "NearbyBluetooth"]),
    .library(name: "NearbyHTTP", targets: ["Nearby", "NearbyHTTP", "NearbyResources"]),
    .library(name: "NearbyResources", targets: ["Nearby", "NearbyResources"]),
  ],
  targets: [
    // The service and its command.
    .executableTarget(
      name: "ferry",
      dependencies: [
        "FerryChat", "FerryDoctor", "FerryGateways", "FerryHome", "FerryHotspot", "FerryKit", "FerryWormhole",
        "NearbyBluetooth", "NearbyPlatform", "NearbyPlatformHTTP", "NearbyResources", "NearbyWire",
      ]),
    .target(
      name: "FerryWormhole",
      dependencies: [
        "FerryGateways", "FerryHome", "FerryKit", "Nearby", "NearbyPlatform", "NearbyPlatformInternet",
        "NearbyPlatformStorage", "NearbyResources", "NearbyWire",
      ]),
    .target(name: "FerryChat", dependencies: ["FerryHome", "FerryKit", "Nearby", "NearbyPlatform"]),
    .target(
      name: "FerryDoctor",
      dependencies: [
        "FerryHome", "FerryHotspot", "FerryKit", "Nearby", "NearbyBluetooth", "NearbyPlatform",
        "NearbyPlatformStorage",
      ]),
    .target(
      name: "FerryGateways",
      dependencies: [
        "FerryHome", "FerryKit", "Nearby", "NearbyPlatform", "NearbyPlatformHTTP", "NearbyPlatformStorage",
        "NearbyResources", "NearbyWire",
      ],
      resources: [
        "downloads.js", "page.css", "page.html", "page.js", "refusal.html", "thumbnails.js", "upload.js",
        "visit.js",
      ].map { .embedInCode("Web/Page/\($0)") }),
    .target(
      name: "FerryKit",
      dependencies: [
        "FerryHome", "FerryHotspot", "Nearby", "NearbyBluetooth", "NearbyPlatform", "NearbyPlatformBus",
        "NearbyPlatformStorage", "NearbyResources", "NearbyWire",
      ]),
    .target(
      name: "FerryHotspot", dependencies: ["FerryHome", "Nearby", "NearbyPlatform", "NearbyPlatformBus"]),
    .target(
      name: "FerryHome",
      dependencies: [
        "Nearby", "NearbyBluetooth", "NearbyPlatform", "NearbyPlatformStorage", "NearbyWire",
      ]),

    // The libraries.
    .target(
      name: "NearbyBluetooth", dependencies: ["Nearby", "NearbyPlatform", "NearbyPlatformBus", "NearbyWire"]),
    .target(
      name: "NearbyHTTP",
      dependencies: ["Nearby", "NearbyPlatform", "NearbyPlatformHTTP", "NearbyResources", "NearbyWire"]),
    .target(
      name: "NearbyResources",
      dependencies: [
        "Nearby", "NearbyPlatform", "NearbyPlatformStorage", "NearbyWire",
      ]),
    .target(name: "Nearby", dependencies: ["NearbyPaths", "NearbyPlatform", "NearbyWire"]),

    // Foundations.
    .target(name: "NearbyWire"),
    .target(name: "NearbyPlatformBus", dependencies: ["NearbyPlatform"]),
    .target(
      name: "NearbyPlatformHTTP",
      dependencies: [
        "CNearbyCurl", "CNearbyLinux", "CNearbyMicroHTTPD", "CNearbyOpenSSL", "CNearbyQREncode",
        "NearbyPlatform",
      ]),
    .target(
      name: "NearbyPlatformInternet", dependencies: ["CNearbyOpenSSL", "CNearbyWslay", "NearbyPlatform"]),
    .target(
      name: "NearbyPlatformStorage",
      dependencies: ["CNearbySQLite", "CNearbyXXHash", "CNearbyZlib", "CNearbyZstd", "NearbyPlatform"]),
    .target(
      name: "NearbyPlatform", dependencies: ["CNearbyAvahi", "CNearbyLinux", "CNearbyOpenSSL", "NearbyPaths"]),
    .target(name: "NearbyPaths"),

    // C libraries.
    .systemLibrary(name: "CNearbyLinux"),
    .systemLibrary(name: "CNearbyAvahi", providers: [.apt(["libavahi-client-dev", "libavahi-core-dev"])]),
    .systemLibrary(name: "CNearbyCurl", providers: [.apt(["libcurl4-openssl-dev"])]),
    .systemLibrary(name: "CNearbyMicroHTTPD", providers: [.apt(["libmicrohttpd-dev"])]),
    .systemLibrary(name: "CNearbyOpenSSL", providers: [.apt(["libssl-dev"])]),
    .systemLibrary(name: "CNearbyQREncode", providers: [.apt(["libqrencode-dev"])]),
    .systemLibrary(name: "CNearbySQLite", providers: [.apt(["libsqlite3-dev"])]),
    .systemLibrary(name: "CNearbyWslay", providers: [.apt(["libwslay-dev"])]),
    .systemLibrary(name: "CNearbyXXHash", providers: [.apt(["libxxhash-dev"])]),
    .systemLibrary(name: "CNearbyZlib", providers: [.apt(["zlib1g-dev"])]),
    .systemLibrary(name: "CNearbyZstd", providers: [.apt(["libzstd-dev"])]),

    // Examples, which see only what any other package would.
    .executableTarget(
      name: "nearby-hello", dependencies: ["Nearby"], path: "Examples/Hello", packageAccess: false),
    .executableTarget(
      name: "nearby-round-trip", dependencies: ["Nearby", "NearbyResources"], path: "Examples/RoundTrip",
      packageAccess: false),
    .executableTarget(
      name: "nearby-group", dependencies: ["Nearby"], path: "Examples/Group", packageAccess: false),
    .executableTarget(
      name: "nearby-lobby", dependencies: ["Nearby", "NearbyResources"], path: "Examples/Lobby",
      packageAccess: false),
    .target(
      name: "NearbyGuide", dependencies: ["Nearby", "NearbyResources"], path: "Tests/Guide",
      packageAccess: false,
      swiftSettings: [.enableUpcomingFeature("MemberImportVisibility")]),

    // Tests, which are no part of another package's graph.
    .target(name: "FerryTestSupport", dependencies: ["NearbyPlatform"], path: "Tests/FerryTestSupport"),
    .testTarget(
      name: "GatewayTests",
      dependencies: [
        "FerryGateways", "FerryHome", "FerryKit", "FerryTestSupport", "Nearby", "NearbyHTTP",
        "NearbyPlatform", "NearbyPlatformHTTP", "NearbyPlatformStorage", "NearbyResources",
      ],
      exclude: ["Support/drive_firefox.py", "Support/drive_webkit.py", "Support/strict_localsend.py"]),
    .testTarget(
      name: "NearbyTests", dependencies: ["FerryTestSupport", "Nearby", "NearbyPlatform", "NearbyWire"]),
    .testTarget(
      name: "NearbyResourcesTests",
      dependencies: [
        "FerryTestSupport", "Nearby", "NearbyPlatform", "NearbyPlatformStorage", "NearbyResources",
        "NearbyWire",
      ]),
    .testTarget(
      name: "LibraryTests", dependencies: ["FerryTestSupport", "Nearby", "NearbyGuide", "NearbyResources"]),
    .testTarget(name: "WireTests", dependencies: ["FerryTestSupport", "NearbyWire"]),
    .testTarget(
      name: "PlatformTests",
      dependencies: [
        "CNearbyAvahi", "FerryTestSupport", "NearbyPlatform", "NearbyPlatformStorage",
      ]),
    .testTarget(
      name: "FerryKitTests",
      dependencies: [
        "FerryHome", "FerryKit", "FerryTestSupport", "Nearby", "NearbyPlatform", "NearbyPlatformStorage",
        "NearbyResources", "NearbyWire",
      ]),
    .testTarget(
      name: "CommandTests",
      dependencies: ["ferry", "FerryHome", "FerryKit", "FerryTestSupport", "NearbyPlatform"]),
    .testTarget(
      name: "RadioTests",
      dependencies: ["FerryHome", "FerryHotspot", "FerryTestSupport", "Nearby", "NearbyBluetooth"]),
    .testTarget(name: "EndToEndTests", dependencies: ["FerryTestSupport"]),
    .testTarget(
      name: "FuzzTests",
      dependencies: [
        "ferry", "FerryGateways", "FerryHome", "FerryHotspot", "FerryKit", "FerryTestSupport",
        "FerryWormhole", "Nearby", "NearbyBluetooth", "NearbyPlatform", "NearbyResources", "NearbyWire",
      ]),
    .testTarget(
      name: "WormholeTests", dependencies: ["FerryHome", "FerryWormhole", "Nearby", "NearbyPlatform"]),
  ]
)

// The window is in the graph only for `make desktop`, so that nothing else asks for GTK.
if Context.environment["FERRY_DESKTOP"] != nil {
  let layouts: [String] = [
    "code.ui", "devices.ui", "phone.ui", "preferences.ui", "recipient.ui", "request.ui", "row.ui",
    "service.ui",
    "style.css", "text.ui", "tile.ui", "window.ui",
  ]
  package.products.append(.executable(name: "ferry-desktop", targets: ["FerryDesktop"]))
  package.targets += [
    .executableTarget(
      name: "FerryDesktop",
      dependencies: [
        "CFerryAdwaita", "FerryDoctor", "FerryHome", "FerryKit", "NearbyPlatform", "NearbyPlatformHTTP",
      ],
      resources: layouts.map { .embedInCode("Layout/\($0)") }),
    .systemLibrary(name: "CFerryAdwaita", pkgConfig: "libadwaita-1", providers: [.apt(["libadwaita-1-dev"])]),
  ]
}
